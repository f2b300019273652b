"""Commands that write a model lose nothing."""

import shutil
from pathlib import Path

import pytest

from graphrec_torch import Recommender, read_log
from tests.cli.shell import call, refusal, succeed

FIT, UPDATE = ("task=fit", "model=m"), ("task=update", "model=m")


@pytest.fixture
def write(folder):
    def write(name, text):
        (folder / name).write_text(text)
        return f"data.path={name}"

    return write


def edges():
    graph = Recommender.load("m", "cpu").graph
    pairs = zip(graph.to_edge_index().T.tolist(), graph.user_item.values().tolist(), strict=True)
    return {f"{graph.users[user]} {graph.items[item]}": weight for (user, item), weight in pairs}


# Each waits, after loading, until the other has loaded too or is plainly being kept from it.
RACING = """
import sys, time
from pathlib import Path
from graphrec_torch import Recommender
from graphrec_torch.cli.main import main

folder, name = Path(sys.argv[1]), sys.argv[2]
def wait(stage, seconds):
    (folder / f"{stage}-{name}").touch()
    end = time.monotonic() + seconds
    while len(list(folder.glob(f"{stage}-*"))) < 2 and time.monotonic() < end:
        time.sleep(0.01)

update = Recommender.partial_fit
Recommender.partial_fit = lambda *given, **named: wait("loaded", 1) or update(*given, **named)
wait("started", 100)
sys.exit(main(["task=update", f"model={folder}/m", f"data.path={folder}/{name}.csv"]))
"""


def test_two_updates_at_once_both_land(write, folder, python):
    succeed(*FIT, write("old.csv", "user,item\nann,a\n"))
    for name in ("bob", "cy"):
        write(f"{name}.csv", f"user,item\n{name},a\n")
    assert [one.wait(200) for one in [python(RACING, folder, n) for n in ("bob", "cy")]] == [0, 0]
    assert set(edges()) == {"ann a", "bob a", "cy a"}
    assert not list(folder.glob(".*"))


def test_a_file_that_was_added_is_known_under_any_name(write, folder):
    succeed(*FIT, write("day1.csv", "user,item\nann,a\n"), "data.weight=count")
    succeed(*UPDATE, write("day2.csv", "user,item\nbob,a\nann,a\n"))
    assert "already has these rows, from day2.csv" in succeed(*UPDATE, "data.path=day2.csv")
    assert "from day1.csv" in succeed(*UPDATE, write("copy.csv", "user,item\nann,a\n"))
    write("day3.csv", "user,item\ncy,a\n")
    succeed(*UPDATE, "data.path=day*.csv")
    assert edges() == {"ann a": 2, "bob a": 1, "cy a": 1}
    succeed(*UPDATE, "data.path=day3.csv", "again=true")
    assert edges()["cy a"] == 2


def test_a_model_from_python_knows_its_file_too(write):
    write("log.csv", "user,item\nann,a\n")
    Recommender(weights="count").fit(read_log("log.csv")).save("m")
    assert "Skipped" in succeed(*UPDATE, "data.path=log.csv")


def test_a_weighted_file_that_has_grown_is_refused(write):
    succeed(*FIT, write("log.csv", "user,item\nann,a\n"), "data.weight=count")
    assert "would count twice" in refusal(*UPDATE, write("all.csv", "user,item\nann,a\nbob,a\n"))


def test_columns_by_position_are_remembered(write):
    succeed(*FIT, write("old.tsv", "a\tann\nb\tann\n"), "data.user=1", "data.item=0")
    succeed(*UPDATE, write("new.tsv", "a\tbob\n"))
    succeed(*UPDATE, write("named.csv", "user,item\ncy,b\n"))
    assert set(edges()) == {"ann a", "ann b", "bob a", "cy b"}


def test_the_first_logs_form_is_not_forced_on_another(write):
    succeed(*FIT, write("old.csv", "ann,a\n"), "data.header=false", "data.format=csv")
    assert "seems to have a header" in refusal(*UPDATE, write("new.csv", "user,item\nbob,a\n"))
    succeed(*UPDATE, write("new.jsonl", '{"user": "cy", "item": "a"}\n'))
    assert set(edges()) == {"ann a", "cy a"}


def test_a_file_without_the_first_logs_header_is_not_guessed_at(write):
    succeed(*FIT, write("old.csv", "item,user\na,ann\n"))
    new = write("new.csv", "a,bob\n")
    assert "data.user" in refusal(*UPDATE, new)
    succeed(*UPDATE, new, "data.user=1", "data.item=0")
    assert set(edges()) == {"ann a", "bob a"}


def test_an_update_of_low_ratings_or_of_none_is_recorded(write):
    succeed(*FIT, write("old.csv", "user,item,rating\nann,a,5\n"), "data.min_rating=3")
    succeed(*UPDATE, write("low.csv", "user,item,rating\nbob,a,1\n"))
    new = write("new.csv", "user,item\ncy,a\n")
    assert "data.min_rating=null" in refusal(*UPDATE, new)
    succeed(*UPDATE, new, "data.min_rating=null")
    assert set(edges()) == {"ann a", "cy a"}
    assert Recommender.load("m").graph.rejected._nnz() == 1


def test_a_model_of_format_1_asks_for_its_min_rating_once(write, folder):
    shutil.copy(Path(__file__).parents[1] / "recommender" / "format-1.model", folder / "m")
    header = "user,item,query,rating,weight\n"
    new = write("new.csv", f"{header}ann,1,jazz,1,1\n")
    assert "does not record its value" in refusal(*UPDATE, new)
    succeed(*UPDATE, new, "data.min_rating=3")
    succeed(*UPDATE, write("next.csv", f"{header}ann,2,jazz,1,1\nann,3,jazz,4,2\n"))
    assert {pair: n for pair, n in edges().items() if "ann" in pair} == {"ann 3": 2}


def test_the_example_replaces_a_real_model_only_on_request(write):
    for _ in range(2):
        succeed(*FIT)
    succeed(*FIT, write("log.csv", "user,item\nann,a\n"))
    assert "would be replaced by a model of the synthetic example" in refusal(*FIT)
    assert "synthetic example" in refusal(*FIT, "data.weight=count")
    assert set(edges()) == {"ann a"}
    succeed(*FIT, "data=example")


def test_a_model_replaces_no_other_file(write, folder):
    write("precious.csv", "years of work")
    log = write("log.csv", "user,item\nann,a\n")
    assert "not a saved model" in refusal("task=fit", log, "model=precious.csv")
    assert (folder / "precious.csv").read_text() == "years of work"


def test_forget_and_a_window_drop_rows_from_the_file(write, device):
    header = "user,item,date\n"
    rows = "007,a,2011-01-01\n7,a,2011-01-02\n7,b,2011-01-03\nann,b,2011-01-04\ncy,b,2011-01-09\n"
    succeed(*FIT, write("old.csv", header + rows))
    write("erased.txt", "ann\n")
    forget = "task=forget", "model=m", f"device={device}"
    assert "2 rows, 2 users" in succeed(*forget, "users=erased.txt", "before=2011-01-02")
    assert set(edges()) == {"7 a", "7 b", "cy b"}
    assert "1 row older" in succeed(
        *UPDATE, write("new.csv", f"{header}cy,c,2011-01-10\n"), "window=7d"
    )
    assert set(edges()) == {"7 b", "cy b", "cy c"}
    assert "needs users=" in refusal(*forget)
    assert "such as 7d" in refusal(*UPDATE, "data.path=new.csv", "window=7")


DATED = "user,item,date\nann,a,14.03.2011\nbob,a,29.03.2011\n"


def test_a_window_applies_even_if_the_file_is_skipped(write):
    succeed(*FIT, log := write("old.csv", DATED))
    assert "1 row older" in succeed(*UPDATE, log, "window=7d")
    assert set(edges()) == {"bob a"}


def test_a_row_from_the_future_does_not_let_a_window_empty_the_model(write):
    succeed(*FIT, write("old.csv", DATED))
    new = write("new.csv", "user,item,date\ncy,b,2011-03-30\neve,b,2211-03-30\n")
    assert "2211-03-30" in refusal(*UPDATE, new, "window=90d")
    assert set(edges()) == {"ann a", "bob a"}


@pytest.mark.parametrize(
    ("answer", "last"),
    [("data.time_format=day_first", "2011-04-03"), ("data.timestamp=false", "2011-03-29")],
)
def test_an_update_does_not_silently_lose_its_times(write, answer, last):
    succeed(*FIT, write("old.csv", DATED))
    new = write("new.csv", "user,item,date\ncy,b,03.04.2011\n")
    assert answer in call(*UPDATE, new).err
    succeed(*UPDATE, new, answer)
    assert str(Recommender.load("m", "cpu").graph.last_time.date()) == last


def test_a_file_named_after_a_forgotten_user_is_known_without_its_name(write, folder):
    succeed(*FIT, write("old.csv", DATED))
    succeed(*UPDATE, hers := write("zelda.csv", "user,item,date\nzelda,b,2011-03-30\n"))
    succeed("task=forget", "model=m", "users=zelda")
    assert b"zelda" not in (folder / "m").read_bytes()
    assert "Skipped" in succeed(*UPDATE, hers)


def test_true_and_1_are_one_kind_of_event(write):
    old = write("old.csv", "user,item,clicked\nann,a,True\nann,b,False\n")
    succeed(*FIT, old, "data.event=clicked", "data.events=[True]")
    succeed(*UPDATE, write("new.csv", "user,item,clicked\nbob,a,0\nbob,b,1\n"))
    assert set(edges()) == {"ann a", "bob b"}
