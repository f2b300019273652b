"""Items that nobody has clicked, and lists that are limited to an attribute."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import Attributes, Auto, Blend, InputError, Recommender, UnknownIdError
from tests.tuning.logs import topical_log

LOG = pd.DataFrame({"user_id": ["ann", "ann", "bob", "bob", "cy"], "item_id": list("abbcd")})
ITEMS = pd.DataFrame(
    {
        "item_id": [*"abcd", "new"],
        "title": ["Red boots", "Red hat", "Blue hat", "Scarf", "Green boots"],
        "brand": ["Acme", "Acme", "Zed", "Zed", "Acme"],
        "tags": ["feet|winter", "head", "head|winter", "winter", "feet"],
    }
)


@pytest.fixture(scope="module")
def model(device):
    return Recommender(Attributes(), device).fit(LOG, catalog=ITEMS)


def listed(table):
    return table["item_id"].tolist()


def test_an_unclicked_item_is_listed_and_its_attributes_are_named(model):
    assert listed(model.recommend(["ann"], 1)) == ["new"]
    why = model.explain("ann", "new")
    assert why[["item_id", "attribute"]].to_numpy().tolist()[2] == ["a", "brand=Acme"]
    shares = why.set_index(["item_id", "attribute"])["contribution"].to_dict()
    expected = {("a", "tags=feet"): 1 / 6, ("b", "brand=Acme"): 1 / 6, ("a", "brand=Acme"): 1 / 9}
    assert shares == pytest.approx(expected)


def test_a_blend_tells_its_clicks_from_its_attributes():
    model = Recommender(Blend(["diffusion", "attributes"], [1, 1])).fit(LOG, catalog=ITEMS)
    why = model.explain("ann", "c").fillna("")
    shares = why.set_index(["item_id", "attribute"])["contribution"].to_dict()
    expected = {("b", ""): 1 / 8, ("b", "tags=head"): 1 / 8, ("a", "tags=winter"): 1 / 18}
    assert shares == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_a_catalog_that_matches_no_item_is_warned_of():
    respelt, model = ITEMS.assign(item_id="sku-" + ITEMS["item_id"]), Recommender().fit(LOG)
    with pytest.warns(UserWarning, match="none of the log's item ids: it has 'sku-a'"):
        Recommender().fit(LOG, catalog=respelt)
    with pytest.warns(UserWarning, match="none of the log's item ids"):
        model.partial_fit(catalog=respelt)
    Recommender().fit(LOG, catalog=ITEMS).partial_fit(catalog=respelt)  # as new products arrive


def test_words_stand_in_for_attributes():
    model = Recommender("attributes").fit(LOG, catalog=ITEMS[["item_id", "title"]])
    assert model.explain("ann", "new").to_numpy().tolist() == [["a", "word=boots", 0.25]]


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ({"brand": "Zed"}, {"c", "d"}),
        ({"tags": ["head", "feet"]}, {"c", "new"}),
        ({"brand": "Zed", "tags": ["head", "feet"]}, {"c"}),
    ],
)
def test_every_kind_of_list_can_be_limited(where, items):
    model = Recommender("attributes").fit(LOG, catalog=ITEMS)
    assert set(listed(model.recommend(["ann"], where=where, fill="popular"))) == items
    assert set(listed(model.recommend_for(["a", "b"], where=where))) == items
    others = {"where": where, "exclude": ["a", "b"], "fill": "popular"}
    assert set(listed(model.similar_items(["a"], **others))) == items
    assert set(listed(model.search(["boots"], **others))) == items


def test_a_wrong_limit_is_named(model):
    with pytest.raises(UnknownIdError, match="Did you mean 'Acme'"):
        model.recommend(where={"brand": "acme"})
    assert model.recommend(where={"brand": "acme"}, unknown="skip").empty
    with pytest.raises(InputError, match="brand, tags"):
        model.recommend(where={"colour": "red"}, unknown="skip")
    for call in (
        lambda m: m.recommend(where={"brand": "Zed"}),
        lambda _: Recommender("attributes").fit(LOG),
    ):
        with pytest.raises(InputError, match="catalog"):
            call(Recommender().fit(LOG))


def test_similar_items_are_barred_by_source_and_padded():
    model = Recommender().fit(LOG)
    found = model.similar_items(["b", "c"], 2, exclude={"b": "a"}, fill="popular")
    assert found[["item_id", "filled"]].to_numpy().tolist() == [
        ["c", False], ["d", True], ["b", False], ["a", True],
    ]  # fmt: skip


def test_updates_and_files_keep_the_catalog(tmp_path):
    Recommender("attributes").fit(LOG[:2], catalog=ITEMS).partial_fit(LOG[2:]).save(tmp_path / "m")
    loaded, fresh = (
        Recommender.load(tmp_path / "m"),
        Recommender("attributes").fit(LOG, catalog=ITEMS),
    )
    assert loaded.graph.fingerprint() == fresh.graph.fingerprint()
    assert_frame_equal(loaded.search(["boots"]), fresh.search(["boots"]))


def test_new_rows_of_a_catalog_replace_those_of_their_items():
    changed = pd.DataFrame({"item_id": ["a", "z"], "title": ["Clogs", "Cap"], "brand": "Wood"})
    model = Recommender("attributes").fit(LOG, catalog=ITEMS).partial_fit(catalog=changed)
    fresh = Recommender("attributes").fit(LOG, catalog=pd.concat([ITEMS[1:], changed]))
    assert "Red boots" not in model.graph.titles
    assert_frame_equal(model.recommend(), fresh.recommend())
    assert "Cap" not in model.forget(items=["z"]).graph.titles


def test_auto_tries_the_catalog_and_a_later_fit_starts_without_it():
    log = topical_log(users=60, rows=600).drop(columns="timestamp")
    items = pd.DataFrame({"item_id": log["item_id"].dropna().unique(), "kind": "thing"})
    model = Recommender(Auto(trials=4)).fit(log, catalog=items)
    assert any(isinstance(one, Attributes) for one in model.choice.table["algorithm"])
    assert "item_attribute" not in Recommender().fit(log, catalog=items).fit(log).graph.edge_sets


def test_a_file_leaves_integer_ids_as_integers(tmp_path):
    (file := tmp_path / "items.csv").write_text("item_id,brand\n2,Acme\n10,Acme\n")
    log = pd.DataFrame({"user_id": [1, 2], "item_id": [2, 3]})
    model = Recommender(Attributes()).fit(log, catalog=file)
    assert listed(model.recommend([1])) == [10]
    file.write_text("item_id,brand\n7,Acme\n")
    assert sorted(listed(model.partial_fit(catalog=file).recommend([1]))) == [7, 10]
    file.write_text("item_id,brand\n007,Zed\n")
    assert {"007", "7"} <= set(model.partial_fit(catalog=file).graph.items)


@pytest.mark.parametrize("wanted", [True, [True], "TRUE", pd.Series([True])])
def test_truth_may_be_spelt_in_any_way(wanted):
    items = ITEMS.assign(sale=["FALSE", "False", "True", "false", "TRUE"])
    found = (
        Recommender(Attributes()).fit(LOG, catalog=items).recommend("ann", where={"sale": wanted})
    )
    assert set(listed(found)) == {"c", "new"}


def test_a_fit_with_a_catalog_keeps_nothing_of_the_graphs_own(model):
    graph = Recommender().fit(model.graph, catalog=ITEMS[["item_id", "title"]][:1]).graph
    assert graph.titles.tolist() == ["Red boots"]
    assert "item_attribute" not in graph.edge_sets


def test_messages_offer_only_what_the_call_takes(model):
    with pytest.raises(UnknownIdError, match=r"pass unknown=skip\.$"):
        model.search("hat", user="nobody")
    with pytest.raises(InputError, match="no queries to list"):
        model.related_queries("hat")
