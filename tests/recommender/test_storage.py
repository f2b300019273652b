import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from graphrec_torch import Blend, Diffusion, InputError, Recommender, Tripartite
from graphrec_torch.recommender import storage
from tests import literal
from tests.cases import assert_top_k, search_log

# What each format's file was fitted on. None of them may ever change.
RELEASED_LOG = pd.DataFrame(
    [
        ("007", 1, "Jazz", 2.0, True),
        ("007", 2, "jazz ", 1.0, True),
        ("7", 2, "blues", 0.5, True),
        ("7", 3, None, 1.0, True),
        ("7", 4, "blues", 1.0, False),
        ("é", 3, "Jazz", 3.0, True),
        ("é", 4, "swing", 1.0, True),
        ("é", None, "polka", 1.0, True),
    ],
    columns=["user_id", "item_id", "query", "weight", "liked"],
)
RELEASED_ALGORITHM = Blend((Diffusion(-0.5, -0.25), Tripartite(2, 0.4)), (0.75, 0.25))


@pytest.fixture
def saved(tmp_path):
    Recommender(Tripartite()).fit(search_log()).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("number", range(1, storage.FORMAT + 1))
def test_each_released_format_opens_whole(number):
    model = Recommender.load(Path(__file__).parent / f"format-{number}.model")
    graph = model.graph
    assert (model.algorithm, model.settings.block_size) == (RELEASED_ALGORITHM, 2)
    assert (list(graph.users), list(graph.items)) == (["7", "é", "007"], [1, 2, 3, 4])
    assert literal.dense(graph).tolist() == [[0, 0.5, 1, 0], [0, 0, 3, 1], [2, 1, 0, 0]]
    seen = literal.dense(graph) + literal.dense(graph, "rejected") > 0
    expected, users = literal.scores(RELEASED_ALGORITHM, graph), list(graph.users)
    assert_top_k(model.recommend(), "user_id", users, "item_id", graph.items, expected, seen, 10)
    twice = Recommender(weights="weight").fit(pd.concat([RELEASED_LOG] * 2))
    assert model.partial_fit(RELEASED_LOG).graph.fingerprint() == twice.graph.fingerprint()


def test_a_file_cut_short_anywhere_is_refused(saved):
    whole = saved.read_bytes()
    for length in (0, 7, 100, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut short"):
            Recommender.load(saved)


def test_a_changed_byte_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), Recommender.load(saved).graph.fingerprint()
    refused = 0
    for place in range(0, len(whole), 37):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            assert Recommender.load(saved).graph.fingerprint() == expected
        except InputError:
            refused += 1
    assert refused > 0.99 * len(whole) / 37


def rewrite(path, change):
    """Alter a model and give it a valid checksum."""
    with safe_open(path, "numpy") as opened:
        header = json.loads(opened.metadata()["graphrec_torch"])
    arrays = {name: np.array(array) for name, array in load_file(path).items()}
    change(header, arrays)
    text = json.dumps(header)
    save_file(arrays, path, {"graphrec_torch": text, "sha256": storage._digest(text, arrays)})


def test_a_newer_format_is_refused(saved):
    rewrite(saved, lambda header, arrays: header.update(format=3))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        Recommender.load(saved)


def test_an_index_out_of_range_never_reaches_a_kernel(saved):
    def stray_event(header, arrays):
        events = storage._unpacked(arrays["events"]).to_pandas()
        events.loc[0, "items"] = 10**6
        arrays["events"] = storage._packed(pa.table(events))

    rewrite(saved, stray_event)
    with pytest.raises(InputError, match="outside its items"):
        Recommender.load(saved)
    Recommender().fit(np.eye(2)).save(saved)
    rewrite(saved, lambda header, arrays: arrays["edges/user_item.indices"][1].put(0, 10**6))
    with pytest.raises(InputError, match="user_item"):
        Recommender.load(saved)


def test_saving_replaces_nothing_but_a_model(tmp_path):
    model, precious = Recommender().fit(search_log()), tmp_path / "precious.csv"
    precious.write_text("user,item\n")
    with pytest.raises(InputError, match="is not a saved model"):
        model.save(precious)
    assert precious.read_text() == "user,item\n"
    with pytest.raises(InputError, match="by a path, not by a BytesIO"):
        model.save(io.BytesIO())


DIES_WHILE_SAVING = """
import sys, time
from pathlib import Path
from graphrec_torch import Recommender
from tests.cases import search_log

def half(path, data, write=Path.write_bytes):
    write(path, data[: len(data) // 2])
    print("half way", flush=True)
    time.sleep(60)

Path.write_bytes = half
Recommender().fit(search_log(seed=1)).save(sys.argv[1])
"""


def test_a_process_killed_while_saving_leaves_the_earlier_model(saved, python):
    expected = Recommender.load(saved).graph.fingerprint()
    process = python(DIES_WHILE_SAVING, saved, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "half way\n"
    process.kill()
    process.wait()
    model = Recommender.load(saved)
    assert (model.algorithm, model.graph.fingerprint()) == (Tripartite(), expected)


def test_a_model_has_the_permissions_of_any_new_file(saved):
    (saved.parent / "plain").touch()
    assert saved.stat().st_mode == (saved.parent / "plain").stat().st_mode
