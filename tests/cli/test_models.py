import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import Recommender, Tripartite, load_dataset
from graphrec_torch.tuning import Auto
from tests.cli.shell import refusal, rows, succeed

LOG = "data.path=clicks.csv"
HEADER = "user,item,query,secs,stars\n"
OLD = "u,a,jazz,1,5\nu,b,jazz,4,5\nv,b,pop,2,4\nv,c,pop,1,1\n"
NEW = "u,b,jazz,3,5\nw,a,jazz,1,5\nw,c,rock,2,2\nv,d,rock,2,5\n"


@pytest.fixture
def saved(clicks):
    """The recommender that the file `m` should hold."""
    succeed("task=fit", LOG, "algo=tripartite", "algo.alpha=0.3", "model=m")
    return Recommender(Tripartite(alpha=0.3)).fit(clicks)


@pytest.fixture
def days(folder):
    for name, text in {"old": OLD, "new": NEW, "all": OLD + NEW}.items():
        (folder / f"{name}.csv").write_text(HEADER + text)


def test_a_saved_model_needs_no_log(saved, folder):
    (folder / "clicks.csv").unlink()
    assert_frame_equal(rows("model=m"), saved.recommend())
    assert_frame_equal(rows("model=m", "users=[cy,7]", "k=1"), saved.recommend(["cy", "7"], 1))


def test_a_saved_model_keeps_its_algorithm(saved):
    assert "algo would have no effect" in refusal("model=m", "algo=popular")


def test_a_saved_model_keeps_queries_that_its_algorithm_does_not_use(clicks):
    succeed("task=fit", LOG, "model=m")
    assert sorted(Recommender.load("m").graph.queries.str.lower()) == ["blues", "jazz", "rock"]


def test_only_typed_settings_replace_the_saved_ones(clicks):
    succeed("task=fit", LOG, "model=m", "threads=7", "device=cpu")
    assert "7 threads" in succeed("model=m", "device=cpu")
    assert "5 threads" in succeed("model=m", "device=cpu", "threads=5")


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("algo=tripartite", ""),
        ("data.weight=count", ""),
        ("data.weight=secs", "data.weight=secs"),
        ("data.min_rating=3", "data.min_rating=3"),
        ("data.min_rating=3", ""),
        ("data.weight=secs", ""),
        ("data.item=secs", ""),
        ("data.user=item data.item=user", ""),
        ("data.missing=d", ""),
    ],
)
def test_an_update_equals_a_fit_on_everything(days, first, later):
    succeed("task=fit", "data.path=old.csv", "model=m", *first.split())
    succeed("task=update", "data.path=new.csv", "model=m", *later.split())
    assert_frame_equal(rows("model=m"), rows("data.path=all.csv", *first.split()))


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        ("seed=0", "", "data.path=FILE"),
        ("seed=0", "data.path=absent.csv", "does not exist"),
        ("seed=0", "data.path=new.csv data.weight=secs", "has no weights"),
        ("data.weight=secs", "data.path=new.csv data.weight=stars", "weight column is secs"),
        ("data.weight=secs", "data.path=new.csv data.weight=count", "weights from a column"),
        ("data.min_rating=3", "data.path=new.csv data.min_rating=2", "data.min_rating=3"),
        ("data.min_rating=3", "data.path=new.csv data.min_rating=null", "data.min_rating=3"),
        ("seed=0", "data.path=new.csv data.min_rating=2", "data.min_rating=null"),
        ("data.item=secs", "data.path=new.csv data.item=item", "item column is secs"),
        ("data.missing=c", "data.path=new.csv data.missing=d", "data.missing=c"),
        ("data.query=false", "data.path=new.csv data.query=query", "query column is none"),
    ],
)
def test_a_doubtful_update_leaves_the_model_alone(days, folder, first, later, message):
    succeed("task=fit", "data.path=old.csv", "model=m", first)
    before = (folder / "m").read_bytes()
    assert message in refusal("task=update", "model=m", *later.split())
    assert (folder / "m").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("task=similar", lambda model: model.similar_items()),
        (
            "task=similar items=b allowed=[a]",
            lambda model: model.similar_items(["b"], allowed=["a"]),
        ),
        (
            "task=suggest users=[ann,7] k=1 min_users=1",
            lambda model: model.suggest_queries(["ann", "7"], 1, min_users=1),
        ),
        ("task=explain user=007 item=c", lambda model: model.explain("007", "c")),
        ("task=explain user=007", lambda model: model.explain("007", "b")),
    ],
)
def test_the_other_tasks_give_what_python_does(saved, words, expected):
    table = expected(saved)
    assert_frame_equal(rows("model=m", *words.split()), table)
    assert f"{table.select_dtypes('floating').iloc[0, 0]:#.4g}" in succeed(
        "model=m", *words.split()
    )


def test_suggest_uses_tripartite_by_default(clicks):
    expected = Recommender(Tripartite()).fit(clicks).suggest_queries()
    assert_frame_equal(rows("task=suggest", LOG), expected)


def test_a_blend_is_explained_by_items_queries_and_popularity(clicks):
    members = "algo.members=[diffusion,tripartite,popular]"
    shown = succeed("task=explain", LOG, "algo=blend", members, "user=007", "item=b")
    causes = {line.rsplit(maxsplit=1)[0].lower() for line in shown.splitlines()[-3:]}
    assert causes == {"a", '"jazz"', "its popularity"}


def test_auto_sees_the_times_and_its_choice_is_shown_and_saved(folder):
    pytest.importorskip("optuna")
    shown = succeed("task=fit", "algo=auto", "algo.trials=4", "algo.sample=50", "model=m")
    chosen = Recommender(Auto(trials=4, sample=50)).fit(load_dataset("example").log)
    assert "timestamp=timestamp" in shown
    assert str(chosen.choice).splitlines()[0] in shown
    assert Recommender.load("m").algorithm == chosen.algorithm
