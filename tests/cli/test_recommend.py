import io
import sys
import weakref

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import Diffusion, Recommender, Tripartite, read_log
from graphrec_torch.cli import inputs, terminal
from graphrec_torch.recommender.listing import Listing
from tests.cli.shell import CLICKS, call, refusal, rows, succeed

LOG = "data.path=clicks.csv"


def test_scores_are_those_worked_out_by_hand(clicks):
    # 007 has a. Half of a goes to ann, who splits it between a and b.
    assert rows(LOG, "users=007").to_numpy().tolist() == [["007", "b", 0.25, 1]]


@pytest.mark.parametrize(
    ("words", "algorithm", "options"),
    [
        ("algo.beta=-0.8 k=1", Diffusion(beta=-0.8), {"k": 1}),
        ("algo=tripartite algo.alpha=0.3", Tripartite(alpha=0.3), {}),
        ("users=[cy,007,7]", Diffusion(), {"users": ["cy", "007", "7"]}),
        ("items=[c,d]", Diffusion(), {"items": ["c", "d"]}),
        ("exclude=[b]", Diffusion(), {"exclude": ["b"]}),
        ("exclude_seen=false", Diffusion(), {"exclude_seen": False}),
        ("fill=popular", Diffusion(), {"fill": "popular"}),
        ("users=[new] unknown=popular", Diffusion(), {"users": ["new"], "unknown": "popular"}),
        ("backend=torch block_size=2 threads=1 memory=1GiB side=user", Diffusion(), {}),
    ],
)
def test_the_file_holds_what_python_gives(clicks, words, algorithm, options):
    expected = Recommender(algorithm).fit(clicks).recommend(**options)
    assert_frame_equal(rows(LOG, *words.split()), expected)


def test_users_and_items_may_come_from_files(clicks, folder):
    (folder / "who").write_text("7\n007\n")
    (folder / "stock.csv").write_text("sku,price\nb,1\nc,2\n")
    found = rows(LOG, "users=who", "items=stock.csv")
    assert found[["user_id", "item_id"]].to_numpy().tolist() == [["7", "c"], ["007", "b"]]
    assert "would overwrite" in refusal(LOG, "items=stock.csv", "output=stock.csv")


@pytest.mark.parametrize(
    ("text", "exclude"),
    [
        ("user_id,item_id\n007,b\n", {"007": ["b"]}),
        ("item,user\nb,007\n", {"007": ["b"]}),
        ("007,b\n", {"007": ["b"]}),
        ("item_id,reason\nb,sold out\n", ["b"]),
        ("b\n", ["b"]),
    ],
)
def test_a_file_excludes_pairs_or_items(clicks, folder, text, exclude):
    (folder / "barred.csv").write_text(text)
    expected = Recommender().fit(clicks).recommend(exclude=exclude)
    assert_frame_equal(rows(LOG, "exclude=barred.csv"), expected)


@pytest.mark.parametrize("name", ["a b,c=d [é] (1).csv", "${x}.csv", "007", "1e3"])
def test_awkward_names_need_no_quotes(clicks, folder, name):
    (folder / name).write_text(CLICKS.replace("user_id,item_id", '1e3,"what, ${x}"'))
    succeed(f"data.path={name}", "data.user=1e3", "data.item=what, ${x}", f"output={name}.parquet")
    assert_frame_equal(pd.read_parquet(folder / f"{name}.parquet"), rows(LOG))


@pytest.mark.parametrize(("weight", "weights"), [("count", "count"), ("secs", "weight")])
def test_weights_count_on_request(folder, weight, weights):
    (folder / "clicks.csv").write_text("user,item,secs\nu,a,1\nu,b,9\nu,b,2\nv,a,1\n")
    log = read_log("clicks.csv", weight="secs")
    expected = Recommender(weights=weights).fit(log).recommend()
    assert_frame_equal(rows(LOG, f"data.weight={weight}"), expected)
    assert not expected.equals(rows(LOG))


def test_a_visitor_gets_the_list_of_a_user_with_that_history(clicks):
    user = rows(LOG, "algo=tripartite", "users=007").drop(columns="user_id")
    visitor = rows(LOG, "algo=tripartite", "visitor.items=a", "visitor.queries=[JAZZ]")
    assert_frame_equal(visitor, user)


def test_the_example_is_called_synthetic_and_writes_nothing(folder):
    shown = succeed("algo=tripartite")
    assert "synthetic" in shown
    assert shown.count("\nUser ") == 3
    assert not list(folder.iterdir())


def test_the_summary_counts_rows_merges_and_short_lists(clicks):
    shown = succeed(LOG, "algo=tripartite", "output=top.csv")
    assert "user=user_id, item=item_id, query=query" in shown
    assert "10 read" in shown
    assert "1 repeat of a user-item pair; 1 other spelling of a query" in shown
    assert "6 users, 5 items, 3 queries" in shown
    assert "5 short and 1 empty, of 6 lists" in shown
    assert "no query that led to a click" in shown
    assert "fill=popular" in shown


def test_the_summary_counts_low_ratings_and_unknown_users(folder):
    (folder / "clicks.csv").write_text("user,item,stars\nu,a,5\nu,b,1\nv,a,4\n")
    shown = succeed(LOG, "data.min_rating=3", "users=[u,x,y]", "unknown=skip")
    assert "3 read; 1 filtered" in shown
    assert "lacks 2 of the 3 users" in shown


def test_columns_that_the_run_does_not_use_are_not_read(folder):
    (folder / "clicks.csv").write_text(
        "user,item,query,query,when\nu,a,x,y,soon\nv,a,x,y,03/04/11\n"
    )
    assert "Columns    user=user, item=item\n" in succeed(LOG, "data.timestamp=when")


def test_only_the_users_shown_are_ranked(monkeypatch):
    ranked, tables = [], Listing.tables
    monkeypatch.setattr(Listing, "tables", lambda self: ranked.append(len(self)) or tables(self))
    succeed()
    assert ranked == [3]


def test_the_log_is_dropped_before_the_model_is_made(clicks, monkeypatch):
    logs, alive, fit = [], [], Recommender.fit

    def read(*arguments, **options):
        logs.append(weakref.ref(log := read_log(*arguments, **options)))
        return log

    monkeypatch.setattr(inputs, "read_log", read)
    monkeypatch.setattr(Recommender, "fit", lambda *own: alive.append(logs[0]()) or fit(*own))
    succeed(LOG)
    assert alive == [None]


def test_titles_match_whole_number_ids(folder):
    pd.DataFrame({"user": [1, 1, 2], "item": [10, 20, 10]}).to_parquet("log.parquet")
    (folder / "titles.csv").write_text("id,title\n10,Seen\n20,Offered\n")
    shown = succeed("data.path=log.parquet", "data.titles=titles.csv", "users=2")
    assert shown.splitlines()[-1].split() == ["[10]", "Seen", "1", "[20]", "Offered", "0.2500"]


def test_text_from_a_log_stays_text(folder):
    nasty = "[bold red]:smile:\x1b[2J\x9b\u202e\r\n=SUM(A1)"
    log = pd.DataFrame({"user": [nasty, "v", "v"], "item": ["a", "a", nasty], "query": nasty})
    log.to_parquet("log.parquet")
    shown = succeed("data.path=log.parquet", "algo=tripartite")
    failure = call("data.path=log.parquet", f"data.user={nasty}x").err
    for text in (shown, failure):
        assert r"[bold red]:smile:\x1b[2J\x9b\u202e\r\n=SUM(A1)" in text
        assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_progress_bar_shows_on_a_terminal_only(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.progress("Ranking") as report:
        report(3, 7)
    assert "3/7" in stream.getvalue() if is_terminal else not stream.getvalue()


@pytest.mark.parametrize(("name", "title"), [("lastfm", "Coldplay"), ("ml-100k", "Star Wars")])
def test_named_sets_show_their_titles_and_credit(data_folder, name, title):
    shown = succeed(f"data={name}", "algo=popular", "k=50", "exclude_seen=false")
    assert title in shown
    assert "use only" in shown
