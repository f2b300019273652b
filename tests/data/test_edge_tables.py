import pytest

from graphrec_torch import InputError
from graphrec_torch.data.edge_tables import read_edges


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("user,friend\n007,1e3\n", [["007", "1e3"]]),
        ("source;target\nann;bob\n", [["ann", "bob"]]),
        ("user,user\nann,bob\n", [["ann", "bob"]]),
        ("a,b\n1,2\n3,4\n", [["1", "2"], ["3", "4"]]),
        ("ann,bob\nbob,cy\n", [["ann", "bob"], ["bob", "cy"]]),
        ("# a comment\n1 2 0.5\n3 4 2\n", [["1", "2", 0.5], ["3", "4", 2]]),
        ("Weight,from,to\n3,ann,bob\n", [["ann", "bob", 3]]),
    ],
)
def test_ids_stay_text_and_a_header_is_no_edge(tmp_path, text, rows):
    (file := tmp_path / "friends.csv").write_text(text)
    assert read_edges(file, "user_user").to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user,friend\nann,bob\ncy,NA\n", "line 3.*id is needed"),
        ("user,friend,since\nann,bob,2011\n", "needs two columns of ids"),
        ("user\nann\n", "needs two columns of ids"),
        ("user,friend\nann,bob\ncy,\n", "line 3, column friend"),
        ("user,friend,weight\nann,bob,-1\n", "line 2, column weight"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, cause):
    (file := tmp_path / "friends.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_edges(file, "user_user")


def test_an_escape_character_is_honoured(tmp_path):
    (path := tmp_path / "tags.csv").write_text('item,tag\nv1,"12\\" vinyl"\n')
    assert read_edges(path, "item_tag", escape="backslash").values.tolist() == [["v1", '12" vinyl']]
