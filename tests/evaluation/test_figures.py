import pandas as pd

from graphrec_torch.evaluation.experiments.figures import Chart

LINE = pd.DataFrame({"x": [1, 2], "y": [0.5, 0.25]})


def test_labels_are_drawn_as_text_and_not_as_formulas():
    # As a formula, the first would be an error. A legend by default hides the second.
    charts = [Chart("x", "y", {r"$\nonsense$": LINE, label: LINE}) for label in ("_a", "_b")]
    assert charts[0].images()["png"] != charts[1].images()["png"]


def test_the_same_numbers_give_the_same_files():
    assert Chart("x", "y", {"a": LINE}).images() == Chart("x", "y", {"a": LINE}).images()
