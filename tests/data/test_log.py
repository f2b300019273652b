import json

import pandas as pd
import pytest

from graphrec_torch import Graph
from graphrec_torch.data.log import as_log, read_ids, read_log, read_titles
from graphrec_torch.errors import InputError
from tests.data.logs import rows, saved

U_DATA = "196\t242\t3\t881250949\n22\t377\t1\t878887116\n"


def utc(text):
    return pd.Timestamp(text, tz="UTC")


def test_a_search_without_a_click_and_a_click_without_a_search_have_missing_values(tmp_path):
    log = read_log(saved(tmp_path, "uid,keyword,video\nann, Jazz ,\nann, ,v1\nann,,v1\n"))
    assert list(log) == ["user_id", "item_id", "query"]
    assert rows(log) == [("ann", None, "Jazz"), ("ann", "v1", None), ("ann", "v1", None)]


def test_with_no_header_the_first_row_is_data_and_ratings_and_times_are_found(tmp_path):
    assert rows(read_log(saved(tmp_path, U_DATA), min_rating=3)) == [
        ("196", "242", utc("1997-12-04 15:55:49"), True),
        ("22", "377", utc("1997-11-07 07:18:36"), False),
    ]


@pytest.mark.parametrize("text", ["ann,jazz,v1\nbob,rock,v2\n", "2,52,13\n2,52,150\n", "1;5,6\n"])
def test_unclear_roles_get_a_message_on_how_to_name_them(tmp_path, text):
    with pytest.raises(InputError, match=r"no header.*Its columns: 0 \(.*data\.user.*data\.item"):
        read_log(saved(tmp_path, text))


def test_columns_are_named_by_position_or_in_any_spelling(tmp_path):
    path = saved(tmp_path, "ann,jazz,v1\nbob,rock,v2\n")
    expected = [("ann", "v1", "jazz"), ("bob", "v2", "rock")]
    assert rows(read_log(path, user=0, item="2", query=1)) == expected
    saved(tmp_path, "Wer,Such Text,was\nann,jazz,v1\nbob,rock,v2\n")
    assert rows(read_log(path, user="wer", item=2, query="such_text")) == expected


def test_header_and_separator_can_be_set(tmp_path):
    path = saved(tmp_path, "user~~item\nann~~v1\n")
    log = read_log(path, header=False, separator="~~")
    assert rows(log) == [("user", "item"), ("ann", "v1")]


def test_a_named_column_is_not_also_found_for_another_role(tmp_path):
    log = read_log(saved(tmp_path, "userID,artistID,tagID\n1,2,3\n"), item="tagID")
    assert rows(log) == [("1", "3")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"query": True}, r"no query column. Its columns: uid \(ann\), .*data.query=typed"),
        ({"timestamp": True}, r"no timestamp column. .*typed \(jazz\)\. If one of them"),
        ({"min_rating": 3}, "no rating column"),
        ({"user": "who"}, r"no column who \(data.user\)"),
        ({"item": 3}, "no column 3"),
        ({"user": "uid", "item": "uid"}, "another role"),
        ({"min_rating": float("nan")}, "data.min_rating must be a finite number"),
        ({"format": "xml"}, "data.format must be one of"),
        ({"encoding": "utf-9"}, "data.encoding=utf-9 is unknown"),
        ({"time_format": "often"}, "data.time_format must be"),
    ],
)
def test_an_option_that_cannot_be_met_is_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read_log(saved(tmp_path, "uid,video,typed\nann,v1,jazz\n"), **options)


def test_two_columns_with_equal_claim_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"data\.item=artist_id or data\.item=track_id"):
        read_log(saved(tmp_path, "user,artist_id,track_id\n1,2,3\n"))


def test_columns_that_are_not_used_are_not_parsed(tmp_path):
    path = saved(tmp_path, "user,item,query,time,rating,weight\nann,v1,jazz,soon,good,-1\n")
    assert rows(read_log(path, query=False, timestamp=False)) == [("ann", "v1")]


def test_an_ambiguous_time_stays_text_until_it_is_needed(tmp_path):
    path = saved(tmp_path, "user,item,date\nann,v1,03/04/2011\n")
    assert rows(read_log(path)) == [("ann", "v1", "03/04/2011")]
    with pytest.raises(InputError, match=r"line 2, column date: '03/04/2011' .*data\.time_format"):
        read_log(path, timestamp=True)
    assert read_log(path, time_format="day_first")["timestamp"][0] == utc("2011-04-03")


@pytest.mark.parametrize(
    ("names", "cells", "expected"),
    [
        ("day,month,year", "1,4,2009", "2009-04-01"),
        ("Date,Time", "2009-04-01,9:30", "2009-04-01 09:30"),
        ("date,time", "2009-04-01,35", "2009-04-01"),
    ],
)
def test_times_in_pieces_are_joined(tmp_path, names, cells, expected):
    log = read_log(saved(tmp_path, f"user,item,{names}\n1,2,{cells}\n"), timestamp=True)
    assert rows(log) == [("1", "2", utc(expected))]


def test_rows_below_min_rating_are_kept_and_counted(tmp_path):
    path = saved(tmp_path, "User;Film;Query;Stars\na;1;;3,5\na;2;;3,25\nb;;jazz;\n")
    log = read_log(path, min_rating=3.5)
    assert log["liked"].tolist() == [True, False, True]
    source = json.loads(json.dumps(log.attrs["source"]))
    assert [file[0] for file in source.pop("files")] == [str(path)]
    assert source == {
        "options": {"encoding": "utf-8", "min_rating": 3.5},
        "highest_rating": 3.5,
        "path": str(path),
        "columns": {"user": "User", "item": "Film", "query": "Query", "rating": "Stars"},
        "file_columns": ["User", "Film", "Query", "Stars"],
        "unused_columns": [],
        "rows_read": 3,
        "totals": 0,
        "kinds": {},
        "null_words": {},
        "rows": 3,
        "rows_without_user": 0,
        "rows_without_item": 1,
        "rows_below_min_rating": 1,
        "rows_of_negative_weight": 0,
        "rows_of_zero_weight": 0,
        "clicks": 1,
    }


def test_a_filter_that_leaves_nothing_says_so(tmp_path):
    with pytest.raises(InputError, match=r"min_rating=4 leaves nothing .* highest rating is 3"):
        Graph.from_log(read_log(saved(tmp_path, U_DATA), min_rating=4))


def test_a_rating_may_also_be_the_weight(tmp_path):
    log = read_log(saved(tmp_path, U_DATA), weight=2, min_rating=2, timestamp=False)
    assert rows(log) == [("196", "242", 3.0, True), ("22", "377", 1.0, False)]


@pytest.mark.parametrize("weight", ["NaN", "inf", "many", "", "1,234"])
def test_a_faulty_weight_is_refused_with_its_place(tmp_path, weight):
    path = saved(tmp_path, f"user;item;plays\na;1;2\na;2;{weight}\n")
    with pytest.raises(InputError, match=r"log\.csv, line 3, column plays: "):
        read_log(path, weight="plays")


@pytest.mark.parametrize(
    ("decimal", "expected"), [("point", [1234, 1.5]), ("comma", [1.234, 1500])]
)
def test_the_decimal_mark_settles_grouped_digits(tmp_path, decimal, expected):
    path = saved(tmp_path, "user;item;plays\na;1;1,234\na;2;1.500\n")
    assert read_log(path, weight=True, decimal=decimal)["weight"].tolist() == expected


def test_a_frame_with_the_standard_names_is_its_own_log():
    frame = pd.DataFrame({"user_id": [1], "item_id": ["v"], "timestamp": ["?"], "plays": [2]})
    assert as_log(frame) is frame


def test_a_frames_columns_are_renamed_and_its_ids_left_alone():
    frame = pd.DataFrame(
        {"userId": [7, 8], "video": pd.Categorical([" a", None]), "ts": [0, 60], "n": [1, 2]},
        index=[5, 5],
    )
    before = frame.copy()
    log = as_log(frame)
    assert list(log) == ["user_id", "item_id", "timestamp", "n"]
    assert rows(log) == [(7, " a", utc("1970"), 1), (8, None, utc("1970-01-01 00:01"), 2)]
    pd.testing.assert_frame_equal(frame, before)


def test_a_named_column_replaces_the_one_with_the_standard_name():
    frame = pd.DataFrame({"user_id": [1], "item_id": [2], "shop": [3], "query": ["q"]})
    assert as_log(frame, item="shop", query=False).to_dict("list") == {
        "user_id": [1],
        "item_id": [3],
    }


@pytest.mark.parametrize("missing", [None, float("nan"), ""])
def test_a_frames_row_without_a_user_makes_no_user(missing):
    frame = pd.DataFrame({"uid": ["ann", missing], "item": [1, 2]}, index=[10, 20])
    graph = Graph.from_log(as_log(frame))
    assert (list(graph.users), list(graph.items)) == (["ann"], [1, 2])


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n007,"Up, Up",A|B\n7,NA,C\n8,,\n',
        "007::Up, Up::A|B\n7::NA::C\n",
        "007|Up, Up|1995\n7|NA|1996\n7|NA|1996\n",
        "Our catalogue\n\nName\tID\nUp, Up\t007\nNA\t7\n",
        '{"id": "007", "title": "Up, Up"}\n{"id": 7, "title": "NA"}\n',
    ],
)
def test_titles_are_read_in_every_form(tmp_path, text):
    assert read_titles(saved(tmp_path, text)).to_dict() == {"007": "Up, Up", "7": "NA"}


def test_two_titles_for_one_id_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 3, column id: '1' has another title"):
        read_titles(saved(tmp_path, "id,title\n1,Up\n1,Heat\n"))


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee\n007\n\n7\n007",
        "\ufeffUser ID\r\nAnn Lee\r\n007\r\n7\r\n",
        "Users to mail\nid\nAnn Lee\n007\n7\n",
        "item;user\nv1;Ann Lee\nv1;007\nv2;7\n",
    ],
)
def test_a_list_of_users_is_read_in_every_form(tmp_path, text):
    assert read_ids(saved(tmp_path, text), "user") == ["Ann Lee", "007", "7"]


def test_the_role_chooses_the_column_of_a_list(tmp_path):
    assert read_ids(saved(tmp_path, "user,item\na,v2\nb,\nc,v1\n"), "item") == ["v2", "v1"]


def test_a_list_with_several_unnamed_columns_is_refused(tmp_path):
    with pytest.raises(InputError, match="several columns and no header"):
        read_ids(saved(tmp_path, U_DATA))


CLEAN = [("a", "1"), ("b", "2")]


@pytest.mark.parametrize(
    "text",
    [
        " user | item \n------+------\n a    |    1\n b    |    2\n(2 rows)\n\n",
        "user,item\n----,----\na,1\nb,2\n\n(2 rows affected)\n",
        "+---+---+\n| user | item |\n+---+---+\n| a | 1 |\n| b | 2 |\n+---+---+\n",
        "| user | item |\n|:---|---:|\n| a | 1 |\n| b | 2 |\n",
        "\ufeffuser,item\na,1\n\ufeffuser,item\nb,2\n",
    ],
)
def test_rules_row_counts_and_the_heads_of_joined_files_are_no_rows(tmp_path, text):
    assert rows(read_log(saved(tmp_path, text))) == CLEAN


def test_numbered_column_names_are_a_header(tmp_path):
    assert rows(read_log(saved(tmp_path, "_c0,_c1\n1,5\n2,6\n"), user=0, item=1)) == [
        ("1", "5"),
        ("2", "6"),
    ]


def test_totals_are_left_out_with_a_warning_and_later_faults_keep_their_line(tmp_path):
    path = saved(tmp_path, "user,item,plays\na,1,2\na Total,,2\nb,2,x\nGrand Total,,5\n")
    with pytest.warns(UserWarning, match="line 3.*left out as a total, like 1 more"):
        assert rows(read_log(path)) == CLEAN
    with pytest.warns(UserWarning), pytest.raises(InputError, match="line 4, column plays"):
        read_log(path, weight=True)


@pytest.mark.parametrize(
    ("last", "warning"),
    [
        (("Total", "2"), "read as a user"),
        (("1.23457E+18", "2"), "rounded"),
    ],
)
def test_a_doubtful_id_is_kept_with_a_warning(tmp_path, last, warning):
    with pytest.warns(UserWarning, match=warning):
        log = read_log(saved(tmp_path, "user,item\na,1\nb,2\n" + ",".join(last)))
    assert rows(log) == [*CLEAN, last]


def test_the_named_mark_of_a_missing_value_is_no_id(tmp_path):
    path = saved(tmp_path, "user\titem\tquery\na\t\\N\tjazz\nb\t2\t\\N\n")
    assert rows(read_log(path, missing="\\N")) == [("a", None, "jazz"), ("b", "2", None)]


def test_an_id_that_spells_a_column_name_does_not_cut_a_list(tmp_path):
    ids = ["red car", "book", "apple"]
    assert read_ids(saved(tmp_path, "\n".join(ids)), "item") == ids
