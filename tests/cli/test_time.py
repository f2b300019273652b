"""Time and order on the command line."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import Recent, Recommender, RP3Beta, Transitions, Trending, read_log
from tests.cli.shell import refusal, rows, succeed
from tests.tuning.logs import topical_log

LOG = "data.path=log.csv"


@pytest.fixture(autouse=True)
def log(folder):
    topical_log(users=30, rows=200).to_csv("log.csv", index=False)
    return read_log("log.csv")


@pytest.mark.parametrize(
    ("words", "algorithm", "options"),
    [
        ("algo=trending algo.half_life=2d", Trending("2d"), {}),
        ("algo=recent algo.base=rp3beta algo.base.beta=0.1", Recent(RP3Beta(beta=0.1)), {}),
        ("algo=transitions exclude_seen=false", Transitions(), {"exclude_seen": False}),
        ("k=90 fill=trending", "diffusion", {"k": 90, "fill": "trending"}),
        ("users=new unknown=trending", "diffusion", {"users": ["new"], "unknown": "trending"}),
    ],
)
def test_the_file_holds_what_python_gives(log, words, algorithm, options):
    expected = Recommender(algorithm).fit(log).recommend(**options)
    assert_frame_equal(rows(LOG, *words.split()), expected)


def test_a_saved_model_ranks_sessions_as_it_does_visitors(log, folder):
    (folder / "sessions.csv").write_text("session_id,item_id\ns1,0\ns2,16\ns1,15\ns2,1\n")
    succeed("task=fit", LOG, "data.timestamp=row", "algo=transitions", "model=shop")
    found = rows("model=shop", "history=sessions.csv").set_index("user_id")
    model = Recommender.load("shop")
    for session, items in {"s1": ["0", "15"], "s2": ["16", "1"]}.items():
        assert_frame_equal(found.loc[session].reset_index(drop=True), model.recommend_for(items))
    assert "User s1" in succeed("model=shop", "history=sessions.csv")
    assert "would overwrite" in refusal("model=shop", "history=sessions.csv", "output=sessions.csv")


def test_only_a_timeless_default_on_a_log_with_times_gets_the_note():
    pd.read_csv("log.csv").drop(columns="timestamp").to_csv("timeless.csv", index=False)
    assert "The log has times, which diffusion ignores" in succeed(LOG)
    for words in ([LOG, "algo=diffusion"], [LOG, "algo=recent"], ["data.path=timeless.csv"]):
        assert "The log has times" not in succeed(*words)
    assert "timestamp" in refusal("data.path=timeless.csv", "algo=recent")
