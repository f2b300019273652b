import json
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace

import torch

from graphrec_torch import Algorithm, Diffusion, Graph, Popular, Recommender, evaluate, read_log
from graphrec_torch.evaluation import RandomSplit, TimeSplit
from tests.evaluation.logs import timed_log

LOG = timed_log()


def record(*arguments, **options):
    found = evaluate(*arguments, metrics="hits", **options).record()
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    return found


def test_a_record_is_enough_to_run_again(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    log, split = read_log(tmp_path / "log.csv"), RandomSplit(0.2, seed=3, per_user=True)
    first = evaluate({"ours": Diffusion(beta=-0.8)}, log, split, sample=9, seed=4)
    found = json.loads(json.dumps(first.record("shop")))
    assert (found["data"]["name"], found["data"]["rows"]) == ("shop", len(LOG))
    assert found["data"]["fingerprint"] == Graph.from_log(log).fingerprint()
    assert found["versions"]["torch"].split("+")[0] == torch.__version__.split("+")[0]
    assert found["versions"]["graphrec-torch"][0].isdecimal()
    assert found["split"].pop("name") == "RandomSplit"
    again = evaluate(
        Algorithm.from_config(found["algorithms"]["ours"]),
        read_log(found["data"]["path"]),
        RandomSplit(**found["split"]),
        sample=found["sample"],
        seed=found["seed"],
    )
    assert again.to_dict() == first.to_dict()


def test_the_fingerprint_follows_the_data_and_not_the_split_or_the_order_of_rows():
    by_time = record("popular", LOG[::-1], TimeSplit(date(2011, 2, 10)))
    assert by_time["split"]["date"] == "2011-02-10"
    assert by_time["data"] == record("popular", LOG)["data"]
    assert by_time["data"]["fingerprint"] != record("popular", LOG[50:])["data"]["fingerprint"]


def test_a_later_change_to_the_log_does_not_reach_the_record():
    log = LOG.copy()
    result = evaluate("popular", log, metrics="hits")
    log["item_id"] = log["item_id"].iloc[::-1].to_numpy()
    assert result.record()["data"] == record("popular", LOG)["data"]


def test_given_test_rows_and_a_table_are_described():
    train, test = RandomSplit()(LOG)
    table = Recommender("popular").fit(train).recommend(k=1)
    found = record(table, train, test, k=1)
    assert found["algorithms"]["table"] == {"name": "table", "rows": len(table)}
    assert found["split"]["rows"] == len(test)
    assert found["split"]["fingerprint"] == Graph.from_log(test).fingerprint()


@dataclass(frozen=True)
class Always:
    trials: int = 3

    def resolve(self, data, recommender):
        return SimpleNamespace(algorithm=Popular())


def test_a_search_is_recorded_with_what_it_chose_on_each_split():
    found = record({"search": Always()}, LOG, repeats=2)
    assert found["algorithms"] == {"search": {"name": "Always", "trials": 3}}
    assert found["chosen"] == {"search": [Popular().config()] * 2}
