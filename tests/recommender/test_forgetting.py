"""What `forget` leaves behind. That it equals a fresh fit is in test_updates.py."""

from pathlib import Path

import pandas as pd
import pytest
from safetensors.numpy import load_file

from graphrec_torch import InputError, Recommender, Tripartite
from graphrec_torch.recommender import storage

LOG = pd.DataFrame(
    [
        ("secret-user", "a", "Jazz", "2011-01-01"),
        ("secret-user", "secret-item", "secret illness", "2011-01-02"),
        ("bob", "a", "JAZZ", "2011-01-03"),
        ("bob", "b", "rock", "2011-01-04"),
    ],
    columns=["user", "item", "query", "date"],
)


def saved_text(model, path):
    """All that the file holds, with its Parquet tables unpacked."""
    model.save(path)
    arrays = [a for name, a in load_file(path).items() if not name.startswith("edges/")]
    return path.read_bytes().decode("latin-1") + str(
        [storage._unpacked(a).to_pydict() for a in arrays]
    )


def test_nothing_of_a_forgotten_user_is_in_the_saved_file(tmp_path, device):
    friends = pd.DataFrame({"user": ["secret-user"] * 2, "friend": ["bob", "secret-friend"]})
    model = Recommender(Tripartite(), device, edges={"user_user": friends}).fit(LOG)
    assert "secret illness" in saved_text(model, tmp_path / "model")
    text = saved_text(model.forget(users=["secret-user"]), tmp_path / "model")
    assert "secret" not in text and "Jazz" not in text
    assert list(model.graph.queries) == ["JAZZ", "rock"]
    assert model.graph.device.type == device


def test_forgetting_an_item_keeps_the_search_that_led_to_it():
    graph = Recommender().fit(LOG).forget(items="b").graph
    assert list(graph.items) == ["a", "secret-item"]
    assert graph.user_query.to_dense()[graph.find("users", "bob")[0]].tolist() == [1, 1, 0]
    assert graph.query_item.to_dense()[graph.find("queries", "rock")[0]].sum() == 0


def test_a_model_of_format_1_loses_the_queries_that_only_the_user_typed():
    model = Recommender.load(Path(__file__).parent / "format-1.model")
    with pytest.warns(UserWarning, match="without their rows"):
        graph = model.forget(users="é").graph
    assert (list(graph.users), list(graph.queries)) == (["7", "007"], ["Jazz", "blues"])


def test_unknown_ids_are_counted():
    with pytest.warns(UserWarning, match="does not know 1 of the 2 users"):
        assert len(Recommender().fit(LOG).forget(["bob", "Bob"]).graph.users) == 1


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG, {}, "needs users="),
        (LOG, {"before": "2111-01-01"}, "every row"),
        (LOG, {"before": "soon"}, "must be a date"),
        (
            LOG.drop(columns="date"),
            {"before": "2011-01-02"},
            "4 of the model's 4 rows have no time",
        ),
    ],
)
def test_a_doubtful_request_changes_nothing(log, options, message):
    model = Recommender().fit(log)
    with pytest.raises(InputError, match=message):
        model.forget(**options)
    assert len(model.graph.events) == 4
