"""What exports do to a log's cells and columns, and the questions that they get."""

import re
import shlex
import warnings
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphrec_torch import Graph, InputError, Recommender, read_ids, read_log
from graphrec_torch.data.log import as_log
from graphrec_torch.output.tables import NULL_WORDS
from tests.cli.shell import call, refusal, succeed
from tests.data.logs import rows, saved

EVENTS = """user,item,event
ann,lamp,view
ann,rug,remove_from_cart
bob,lamp,purchase
bob,vase,view
"""
# Each file, the keys that it is first given, and its right edges; None where it is not a log.
CASES = {
    "bare NA": ("session_id;user_id;item_id\n1;NA;501\n2;NA;503\n3;7;501\n", "", "7-501"),
    "from R": ('"","user","item"\n"1",11,501\n"2",11,NA\n"3",12,502\n', "", "11-501 12-502"),
    "guests": ("InvoiceNo,StockCode,CustomerID\n1,A1,11\n2,A2,\n3,A2,12\n", "", "11-A1 12-A2"),
    "events": (EVENTS, "", "ann-lamp bob-lamp bob-vase"),
    "spaced events": ("user,item,action\na,x,Product Viewed\na,y,Product Removed\n", "", "a-x"),
    "impressions": ("user_id,item_id,clicked\n1,501,1\n1,502,0\n2,502,1\n", "", "1-501 2-502"),
    "floats": ("user,item\n11.0,501\n11,502\n1e+05,502\n", "", "11-501 11-502 100000-502"),
    "location": ("Customer ID,Item Purchased,Location\n1,lamp,north\n", "", "1-lamp"),
    "app": ("app_id,user_id,product\nweb,1,lamp\nweb,2,rug\n", "", "1-lamp 2-rug"),
    "session": ("session_id,buyer,item,user_agent\n1,ann,x,curl\n", "", "ann-x"),
    "unknown names": ("visited,shopper,bought\n10:00,7,lamp\n10:02,8,rug\n", "", "7-lamp 8-rug"),
    "ga4": ("event_name,user_pseudo_id,item_id\nview_item,101.50,9\n", "", "101.50-9"),
    "personalize": (
        "ITEM_ID,USER_ID,TIMESTAMP,EVENT_VALUE\n501,1,1400000000,2\n502,1,1400000100,9\n",
        "data.min_rating=5",
        "1-502",
    ),
    "play counts": ("1\t51\t1300\n1\t52\t40\n2\t52\t900\n", "", "1-51 1-52 2-52"),
    "comments": ("# A network of user item clicks\n# Nodes: 4\n1 4\n2 5\n", "", "1-4 2-5"),
    "commented header": ("# Clicks\n# item user\n4 1\n5 2\n", "", "1-4 2-5"),
    "foreign": ("usuario,producto\nana,mesa\nana,silla\nluis,silla\n", "", None),
    "numbered": ("0,1,2\n11,501,4\n11,502,5\n12,502,3\n", "", None),
    "sessions": ("1 1 3 900000001\n1 1 4 900000002\n2 2 4 900000003\n", "", None),
    "wide": ("user,lamp,rug,vase\n1,1,0,1\n2,0,1,1\n", "", None),
    "lists": ('user_id,item_ids\n1,"501,502"\n2,"502,503"\n', "", None),
    "matrix market": ("%%MatrixMarket matrix coordinate integer general\n4 5 1\n1 1 4\n", "", None),
}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edges(graph):
    pairs = zip(graph.to_edge_index().T.tolist(), graph.user_item.values().tolist(), strict=True)
    return {f"{graph.users[user]}-{graph.items[item]}": weight for (user, item), weight in pairs}


def outcomes(keys):
    """The graph, or None for a question that offers nothing, at the end of each way of advice."""
    result = call("task=fit", "model=m", "data.path=log.txt", *keys)
    if result.status == 0:
        return [set(edges(Recommender.load("m", "cpu").graph))]
    assert result.status == 2 and len(keys) < 8, result.err
    key = r"(?:'data\.\w+=[^']+'|data\.\w+=\S*[^\s.,;])"
    offers = re.findall(rf"{key}(?: {key})*", result.err)
    return [end for offer in offers for end in outcomes([*keys, *shlex.split(offer)])] or [None]


@pytest.mark.parametrize("case", CASES)
def test_advice_followed_as_typed_gives_the_right_graph_or_a_question(tmp_path, case):
    text, keys, expected = CASES[case]
    saved(tmp_path, text, "log.txt")
    assert outcomes(keys.split()) == [expected and set(expected.split())]


@pytest.mark.parametrize(
    ("case", "options", "count"),
    [
        ("foreign", {"user": "usuario", "item": "producto"}, 3),
        ("numbered", {"header": True, "user": 0, "item": 1}, 3),
        ("sessions", {"user": 0, "item": 2}, 3),
    ],
)
def test_a_question_shows_the_values_and_can_be_answered(tmp_path, case, options, count):
    path = saved(tmp_path, CASES[case][0])
    with pytest.raises(InputError, match=r"columns:? \w+ \(\w+, \w+\), \w+ \("):
        read_log(path)
    assert len(read_log(path, **options)) == count


def test_a_question_shows_the_values_of_any_table(tmp_path):
    frame = pd.DataFrame({"shopper": [7, 8], "item": ["lamp", "rug"]})
    frame.to_parquet(path := tmp_path / "log.parquet")
    for read in (lambda: as_log(frame), lambda: read_log(path)):
        with pytest.raises(InputError, match=r"shopper \(7, 8\), item \(lamp, rug\)"):
            read()


@pytest.mark.parametrize("text", ["ann,book\nbob,lamp\n", "ann,lamp\nb7,v1\nc8,v2\n"])
def test_with_columns_by_position_no_first_row_is_lost(tmp_path, text):
    with pytest.raises(InputError, match="may be a header or data"):
        read_log(saved(tmp_path, text), user=0, item=1)


@pytest.mark.parametrize("word", NULL_WORDS)
def test_a_null_word_is_empty_where_it_is_bare_and_an_id_in_quotes(tmp_path, word):
    text = f'user,item\n{word},"{word}"\n\n,\n"{word}", {word} \n{word},{word}\nx{word},1\n'
    log = read_log(path := saved(tmp_path, text))
    assert rows(log) == [(None, word), (word, None), (None, None), (f"x{word}", "1")]
    assert log.attrs["source"]["null_words"] == {"user": {word: 2}, "item": {word: 2}}
    assert rows(read_log(path, missing=[]))[:3] == [(word, word)] * 3
    assert rows(read_log(path, missing=["1", "-"]))[2:] == [(word, word), (f"x{word}", None)]
    assert read_ids(path, "user") == [word, f"x{word}"]


def test_a_file_that_quotes_every_cell_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match=r"data\.missing=NA"):
        read_log(path := saved(tmp_path, '"user","item"\n"NA","1"\n"NA","2"\n'))
    assert rows(read_log(path, missing="NA")) == [(None, "1"), (None, "2")]


def test_a_total_under_the_items_is_no_guests_row(tmp_path):
    with pytest.warns(UserWarning, match="left out as a total"):
        assert rows(read_log(saved(tmp_path, "item;user\n5;11,0\nTotal;\n"))) == [("11", "5")]


def test_float_ids_are_whole_in_lists_and_parts_too(tmp_path):
    assert read_ids(saved(tmp_path, "11.0\n11\n007\n1e3\n"), "user") == ["11", "007", "1e3"]
    assert read_ids(saved(tmp_path, "1.0\n1.5\n"), "item") == ["1.0", "1.5"]
    (folder := tmp_path / "parts").mkdir()
    for at, user in enumerate(
        [12345678901, 12345678901.0, Decimal("12345678901.00"), float("nan")]
    ):
        pq.write_table(pa.table({"user": [user], "item": [at]}), folder / f"{at}.parquet")
    assert {str(user) for user in read_log(folder)["user_id"].dropna()} == {"12345678901"}


def test_float_ids_are_one_user_across_days_and_test_files(tmp_path):
    saved(tmp_path, "user,item\n11.0,501\n11.0,502\n12.0,502\n", "day1.csv")
    saved(tmp_path, "user,item\n11,503\n12,501\n", "day2.csv")
    assert list(Recommender().fit(read_log("day1.csv")).partial_fit("day2.csv").graph.users) == [
        "11",
        "12",
    ]
    succeed("task=evaluate", "data.path=day1.csv", "data.test_path=day2.csv")


def test_returns_and_zeros_make_no_edge_and_are_counted(tmp_path):
    frame = pd.DataFrame({"user": list("aaab"), "item": list("xxyy"), "n": [2, -2, 0, -1]})
    frame.to_csv("log.csv", index=False)
    assert edges(Graph.from_log(read_log("log.csv", weight="n"), weights="weight")) == {"a-x": 2}
    shown = succeed("data.path=log.csv", "data.weight=n")
    assert "4 read; 2 with a negative weight; 1 with a weight of 0" in shown
    assert "repeat" not in shown
    with pytest.warns(UserWarning, match="2 with a negative n, and 1 with 0"):
        assert edges(Recommender(weights="n").fit(frame).graph) == {"a-x": 2}


def test_kinds_are_kept_alike_in_files_tables_and_updates(tmp_path):
    frame = pd.read_csv(path := saved(tmp_path, EVENTS))
    with pytest.raises(InputError, match="no interest"):
        Recommender().fit(frame)
    assert len(edges(Recommender().fit(as_log(frame, event=False)).graph)) == 4
    for log in (read_log(path, events="View"), as_log(frame, events=["view"])):
        Recommender().fit(log).save("m")
        model = Recommender.load("m").partial_fit(frame.assign(user="cy"))
        model.partial_fit(saved(tmp_path, "user,item,event\ndan,rug,purchase\n", "new.csv"))
        assert set(edges(model.graph)) == {"ann-lamp", "bob-vase", "cy-lamp", "cy-vase"}
        with pytest.raises(InputError, match=r"fitted with data\.events=\[view\]"):
            model.partial_fit(read_log(path, event=False))


def test_a_kind_that_no_row_has_is_pointed_out(tmp_path):
    saved(tmp_path, EVENTS)
    with pytest.warns(UserWarning, match="names purchse, which no row has"):
        read_log("log.csv", events=["view", "purchse"])
    assert "leaves nothing" in refusal("data.path=log.csv", "data.events=[buy]")
    assert "at least 0" in refusal("data.path=log.csv", "data.events={view:-1}")


def test_a_test_file_has_the_logs_kinds_or_none(tmp_path):
    saved(tmp_path, EVENTS.replace("event", "what"))
    keys = ("task=evaluate", "data.path=log.csv", "data.event=what", "data.events=[view,purchase]")
    saved(tmp_path, "user,item,what\nann,vase,remove_from_cart\nann,lamp,view\n", "test.csv")
    assert "No user" in refusal(*keys, "data.test_path=test.csv")
    saved(tmp_path, "user,item\nann,vase\n", "test.csv")
    succeed(*keys, "data.test_path=test.csv")


def test_the_order_of_the_rows_can_be_their_time(tmp_path):
    saved(tmp_path, "a x y\nb x\n", "parts/0.txt")
    saved(tmp_path, "c y z\nd z\n", "parts/1.txt")
    seconds = pd.to_datetime(range(6), unit="s", utc=True).tolist()
    log = read_log("parts", timestamp="row")
    frame = log.set_axis([9] * 6)[["user_id", "item_id"]].assign(timestamp="soon")
    for each in (log, as_log(frame, timestamp="row")):
        assert each["timestamp"].tolist() == seconds
        assert Graph.from_log(each).origin.reading["options"]["timestamp"] == "row"
    log = read_log(saved(tmp_path, "user,item,row\na,x,5\n"), timestamp="row")
    assert log["timestamp"].tolist() == seconds[5:]
    assert "timestamp" not in log.attrs["source"]["options"]


def test_a_mapping_of_kinds_weighs_the_graph_and_its_updates(tmp_path):
    frame, weights = pd.read_csv(saved(tmp_path, EVENTS)), {"view": 1, "purchase": 5}
    expected = {"ann-lamp": 1, "bob-lamp": 5, "bob-vase": 1}
    succeed("task=fit", "model=m", "data.path=log.csv", "data.events={view:1,purchase:5}")
    logs = read_log("log.csv", events=weights), as_log(frame, events=weights)
    for model in (Recommender.load("m"), *(Recommender().fit(log) for log in logs)):
        assert edges(model.graph) == expected
        assert edges(model.partial_fit(frame).graph) == {k: 2 * n for k, n in expected.items()}
        with pytest.raises(InputError, match="have no kinds"):
            model.partial_fit(frame[["user", "item"]])
    update = ("task=update", "model=m", "data.path=new.csv")
    saved(tmp_path, "user,item,event\nann,lamp,purchase\n", "new.csv")
    assert "fitted with" in refusal(*update, "data.events.view=2")
    succeed(*update)
    saved(tmp_path, "user,item\nann,lamp\n", "new.csv")
    assert "data.event=false" in refusal(*update)
    succeed(*update, "data.event=false")
    assert edges(Recommender.load("m").graph)["ann-lamp"] == 7
    log = as_log(frame.assign(n=3), weight="n", events=weights)
    assert edges(Recommender(weights="weight").fit(log).graph)["bob-lamp"] == 15


def test_an_update_does_not_respell_a_models_ids(tmp_path):
    Recommender().fit(pd.DataFrame({"user": ["NA", "11.0"], "item": ["x", "y"]})).save("m")
    update = ("task=update", "model=m", "data.path=log.csv")
    saved(tmp_path, "user,item\n11.0,x\n")
    assert "would become two" in refusal(*update)
    saved(tmp_path, "user,item\nNA,y\n")
    assert "data.missing=[]" in refusal(*update)
    succeed(*update, "data.missing=[]")
    assert set(edges(Recommender.load("m").graph)) == {"NA-x", "NA-y", "11.0-y"}


def test_our_own_csv_given_back_as_exclude_matches(tmp_path):
    text = 'user,item\n=me,a\nbob,a\nbob,+4/bQ==\nbob,"NA"\nbob,\'=x\n'
    keys = ("data.path=log.csv", "users==me", "output=top.csv")
    saved(tmp_path, text)
    succeed(*keys)
    top = (tmp_path / "top.csv").read_text()
    assert "'+4/bQ==" in top and top.count("\n") == 4
    for exclude in (top, "item\n'+4/bQ==\nNA\n'=x\n"):
        succeed(*keys, f"exclude={saved(tmp_path, exclude, 'old.csv')}")
        assert (tmp_path / "top.csv").read_text().count("\n") == 1


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("file", "user", "item", "keys"),
    [
        ("online-retail/onlineretail.parquet", "CustomerID", "StockCode", ["data.weight=Quantity"]),
        ("ecomm-events/events.csv.gz", "user", "item", ["data.events=[cart,buy]"]),
        ("bestbuy-xbox/clicks.csv.gz", "user", "sku", ["algo=tripartite"]),
    ],
)
def test_the_summary_of_a_public_log_has_pandas_counts(data_folder, file, user, item, keys):
    if not (path := data_folder / file).exists():
        pytest.skip(f"{file} is not in the data folder")
    table = pd.read_parquet(path) if file.endswith("parquet") else pd.read_csv(path)
    expected, kept = [f"{len(table):,} read"], table
    if "Quantity" in table:
        expected += [f"{table[user].isna().sum():,} with no user"]
        expected += [f"{(table['Quantity'] < 0).sum():,} with a negative weight"]
        kept = table[table[user].notna() & (table["Quantity"] > 0)]
    if "event" in table:
        expected += [f"{kind}: {count:,}" for kind, count in table["event"].value_counts().items()]
        kept = table[table["event"].isin(["cart", "buy"])]
    if "click_time" in table:
        with warnings.catch_warnings(action="error"):
            assert read_log(path).attrs["source"]["columns"]["timestamp"] == "click_time"
    else:
        expected += [f"{len(kept):,} join a user to an item"]
    expected += [f"{len(kept[[user, item]].drop_duplicates()):,} user-item", *table.columns]
    shown = succeed(f"data.path={path}", f"users={kept[user].iloc[0]}", *keys)
    assert [text for text in expected if text not in shown] == []


@pytest.mark.parametrize("units", ["[id],[id],[s]", "-,-,s", ",,(UTC)"])
def test_a_row_of_units_is_refused(tmp_path, units):
    (path := tmp_path / "log.csv").write_text(f"user,item,time\n{units}\n1,5,100\n2,6,200\n")
    with pytest.raises(InputError, match="line 2: seems to hold units"):
        read_log(path)


@pytest.mark.parametrize("row", ["[deleted],[removed],50", "-,lamp,", "NA,NA,NA", "(guest),7,"])
def test_an_odd_first_row_is_not_taken_for_units(tmp_path, row):
    (path := tmp_path / "log.csv").write_text(f"user,item,time\n{row}\n1,5,100\n2,6,200\n")
    assert len(read_log(path)) == 3


def test_the_summary_does_not_call_a_quantity_a_rating(tmp_path):
    (path := tmp_path / "log.csv").write_text("user,item,Quantity\nann,a,2\nann,b,-1\n")
    keys = f"data.path={path}", "data.rating=Quantity", "data.min_rating=1", f"model={tmp_path}/m"
    assert "1 filtered, as Quantity is below" in succeed("task=fit", "algo=popular", *keys)


def test_a_graph_that_lacks_the_record_of_its_kinds_does_not_weigh_new_ones_as_1():
    raw = pd.DataFrame({"user_id": ["ann"], "item_id": ["a"], "event": ["buy"]})
    weighed = as_log(raw, events={"buy": 5})
    weighed.attrs = {}  # as after pd.concat, or a trip through Polars
    graph = Graph.from_log(weighed)
    with pytest.raises(InputError, match="weighed by kind"):
        graph.extended(raw)
    assert graph.extended(as_log(raw, events={"buy": 5})).user_item.values().tolist() == [10]
    assert graph.extended(as_log(raw, event=False)).user_item.values().tolist() == [6]
