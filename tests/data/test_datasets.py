import gzip
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from graphrec_torch import Graph
from graphrec_torch.data.datasets import PUBLIC_SETS, load_dataset
from graphrec_torch.data.log import read_log
from graphrec_torch.errors import InputError
from tests.data.logs import rows, saved


@pytest.fixture
def local_only(monkeypatch):
    """Without addresses, a set that is missing from the data folder cannot reach the network."""
    for name, public in PUBLIC_SETS.items():
        monkeypatch.setitem(PUBLIC_SETS, name, replace(public, downloads={}))


@pytest.fixture
def served(local_only, monkeypatch, tmp_path):
    """The files of a server on the loopback address, from which `ml-100k` is downloaded."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("ml-100k/u.data", "1\t2\t4\t881250949\n1\t3\t2\t881250950\n")
        members.writestr("ml-100k/u.item", "2|Misérables|1995\n".encode("latin-1"))
    files = {"/ml-100k.zip": archive.getvalue()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/ml-100k.zip"
        downloads = {address: hashlib.md5(archive.getvalue()).hexdigest()}
        public = replace(PUBLIC_SETS["ml-100k"], downloads=downloads)
        monkeypatch.setitem(PUBLIC_SETS, "ml-100k", public)
        monkeypatch.delenv("GRAPHREC_DATA", raising=False)
        monkeypatch.setenv("GRAPHREC_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield files
        server.shutdown()


def test_a_set_is_downloaded_once_and_then_read_from_the_cache(served):
    first = load_dataset("ml-100k", timestamp=False)
    served.clear()
    again = load_dataset("ml-100k", timestamp=False)
    assert rows(first.log) == rows(again.log) == [("1", "2", True), ("1", "3", False)]
    assert again.titles.to_dict() == {"2": "Misérables"}


def test_a_corrupt_download_is_refused_and_not_kept(served, tmp_path):
    served["/ml-100k.zip"] = served["/ml-100k.zip"][:-1]
    with pytest.raises(InputError, match="corrupt: its checksum is wrong"):
        load_dataset("ml-100k")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_failed_download_names_the_cause_and_the_way_round(served):
    served.clear()
    with pytest.raises(InputError, match=r"404.*\$GRAPHREC_DATA/ml-100k"):
        load_dataset("ml-100k")


def test_files_in_the_data_folder_come_first_and_options_replace_defaults(
    served, monkeypatch, tmp_path
):
    saved(tmp_path, "7\t8\t2\t881250949\n", "data/ml-100k/u.data")
    monkeypatch.setenv("GRAPHREC_DATA", str(tmp_path / "data"))
    dataset = load_dataset("ml-100k", min_rating=1, timestamp=False, user=None)
    assert rows(dataset.log) == [("7", "8", True)]


def test_a_set_with_no_download_says_where_to_put_it(monkeypatch):
    monkeypatch.delenv("GRAPHREC_DATA", raising=False)
    with pytest.raises(InputError, match=r"\$GRAPHREC_DATA/movietweetings-100k"):
        load_dataset("movietweetings")


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match=r"example, ml-100k.*not 'netflix'"):
        load_dataset("netflix")


def test_the_example_is_marked_synthetic_and_has_a_title_for_each_item():
    example = load_dataset("example", encoding="utf-8", query=True)
    assert example.synthetic
    assert set(example.log["item_id"].dropna()) <= set(example.titles.index)


@pytest.mark.parametrize(
    ("name", "users", "log_rows", "test_rows", "titles"),
    [
        ("ml-100k", 943, 100_000, None, 1_682),
        ("ml-1m-split", 6_022, 796_244, 99_455, None),
        ("gowalla", 29_858, 810_128, 217_242, None),
        ("yelp2018", 31_668, 1_237_259, 324_147, None),
        ("lastfm", 1_892, 186_479, None, 17_632),
        ("movietweetings", 16_554, 100_000, None, 10_506),
        ("amazon-beauty", 22_363, 198_502, None, None),
        ("bestbuy-xbox", 38_024, 42_365, None, 437),
        ("diginetica-sessions", 186_670, 906_140, 60_858, None),
        ("ecomm-events", 1_476, 85_213, None, None),
        ("online-retail", 4_372, 541_909, None, 3_958),
    ],
)
def test_a_public_set_has_its_published_size(
    data_folder, local_only, name, users, log_rows, test_rows, titles
):
    dataset = load_dataset(name)
    sizes = [None if part is None else len(part) for part in (dataset.test, dataset.titles)]
    assert [dataset.log["user_id"].nunique(), len(dataset.log)] == [users, log_rows]
    assert sizes == [test_rows, titles]


def test_movielens_has_the_published_number_of_ratings_from_three_up(data_folder, local_only):
    assert load_dataset("ml-100k").log["liked"].sum() == 27_145 + 34_174 + 21_201


def test_lastfm_has_tags_as_queries_and_names_with_their_quotes(data_folder, local_only):
    lastfm = load_dataset("lastfm")
    assert lastfm.query_titles[lastfm.log["query"][0]] == "chillout"
    assert lastfm.titles["1686"] == '"Weird Al" Yankovic'
    assert str(lastfm.log["timestamp"][0].date()) == "2009-04-01"


def test_lastfm_listening_counts_load_as_weights(data_folder):
    log = read_log(data_folder / "hetrec-lastfm/user_artists.dat", weight="weight")
    assert (len(log), rows(log[:1])) == (92_834, [("2", "51", 13_883)])


def in_seconds(log):
    return [(user, item, time.timestamp()) for user, item, time in rows(log)]


def test_a_set_with_only_an_order_has_it_as_times(monkeypatch, tmp_path):
    monkeypatch.setenv("GRAPHREC_DATA", str(tmp_path))
    saved(tmp_path, "1 9 8\n2 7 9\n", "amazon-beauty/sequences.txt")
    log = load_dataset("amazon-beauty", timestamp=True).log
    assert in_seconds(log) == [("1", "9", 0), ("1", "8", 1), ("2", "7", 2), ("2", "9", 3)]


def test_each_test_prefix_is_a_new_users_history(monkeypatch, tmp_path):
    monkeypatch.setenv("GRAPHREC_DATA", str(tmp_path))
    files = {
        "train": b"session,position,item\n0,0,5\n0,1,6\n",
        "test": b"prefix,next\n6 5,6\n6,5\n",
    }
    for name, text in files.items():
        saved(tmp_path, gzip.compress(text), f"diginetica-sessions/{name}.csv.gz")
    dataset = load_dataset("diginetica-sessions")
    assert in_seconds(dataset.log) == [("0", "5", 0), ("0", "6", 1)]
    histories = [("test-0", "6", 0), ("test-0", "5", 1), ("test-1", "6", 0)]
    assert in_seconds(dataset.histories) == histories
    assert in_seconds(dataset.test) == [("test-0", "6", 2), ("test-1", "5", 1)]


def test_online_retail_has_an_edge_for_each_known_customers_purchase(data_folder, local_only):
    lines = pd.read_parquet(data_folder / "online-retail/onlineretail.parquet")
    bought = lines.loc[lines["Quantity"] > 0, ["CustomerID", "StockCode"]].dropna()
    dataset = load_dataset("online-retail")
    assert Graph.from_log(dataset.log).user_item._nnz() == len(bought.drop_duplicates())
    assert dataset.titles["85123A"] == "WHITE HANGING HEART T-LIGHT HOLDER"
