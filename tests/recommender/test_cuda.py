"""What crosses between a GPU and the host. The calls themselves are in test_contract.py."""

import copy
import pickle

import pandas as pd
import pytest

from graphrec_torch import Cluster, Diffusion, Graph, Recommender, Tripartite
from tests.cases import assert_same_lists, needs_gpu, random_graph, search_log

pytestmark = needs_gpu
LOG = search_log()


def fitted(device, **settings):
    return Recommender(Tripartite(), device, **settings).fit(LOG)


@pytest.fixture(scope="module")
def expected():
    return fitted("cpu").recommend()


@pytest.mark.parametrize("name", ["auto", "cuda", "cuda:0"])
def test_each_name_of_the_gpu_runs_the_triton_kernels(name, expected, launches):
    model = fitted(name)
    assert str(model.device) == str(model.graph.device) == "cuda:0"
    assert_same_lists(model.recommend(), expected, 10)
    assert launches


@pytest.mark.parametrize("source", ["cpu", "cuda"])
def test_a_model_saved_on_any_device_opens_on_the_gpu(source, expected, tmp_path):
    fitted(source).save(tmp_path / "model")
    model = Recommender.load(tmp_path / "model", "cuda")
    assert model.graph.device.type == "cuda"
    assert_same_lists(model.recommend(), expected, 10)


def test_a_used_model_can_be_copied_and_pickled(expected):
    model = fitted("cuda")
    model.recommend()
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_same_lists(other.recommend(), expected, 10)


@pytest.mark.parametrize("form", ["graph", "sparse", "dense"])
def test_data_on_the_gpu_is_fitted_on_any_device(form, device):
    matrix = random_graph(0, weighted=True).user_item
    data = {"graph": Graph, "sparse": lambda m: m, "dense": lambda m: m.to_dense()}[form]
    model = Recommender(Diffusion(), device).fit(data(matrix.to("cuda")))
    assert model.graph.device.type == device
    assert_same_lists(
        model.recommend(), Recommender(Diffusion(), "cpu").fit(matrix).recommend(), 10
    )


def test_a_weighted_visitor_with_exclusions_gets_the_cpus_list():
    history = {"items": {"v1": 3, "v5": 0.5}, "queries": {"q1": 2, "q4": 1}}
    found, expected = (
        Recommender("blend", device).fit(LOG).recommend_for(**history, exclude=["v0"])
        for device in ("cuda", "cpu")
    )
    assert_same_lists(found, expected, 10)


def test_a_folder_of_parts_is_written_and_resumed(expected, tmp_path):
    model, folder = fitted("cuda", block_size=17), f"{tmp_path / 'parts'}/"
    model.recommendations().write(folder, part_size=7)
    (tmp_path / "parts" / "part-00002.parquet").unlink()
    assert model.recommendations().write(folder, part_size=7).lists == 7
    assert_same_lists(pd.read_parquet(folder), expected, 10)


def test_a_clusters_workers_give_the_cpus_lists(expected):
    pytest.importorskip("distributed")
    with Cluster(workers=1, device="cuda") as cluster:
        assert_same_lists(fitted("cuda", cluster=cluster).recommend(), expected, 10)
