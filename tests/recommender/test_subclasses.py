"""An algorithm from outside the package comes back as itself, or is refused."""

import sys
from dataclasses import dataclass

import pytest
import torch
from pandas.testing import assert_frame_equal

from graphrec_torch import Blend, Diffusion, InputError, Recommender
from graphrec_torch.formula.registry import CLASSES
from tests.cases import search_log


class Doubled(Diffusion):
    times: float = 2.0
    beta = -0.5

    def formula(self, hops):
        return self.times * super().formula(hops)


@dataclass(frozen=True)
class Named(Doubled):
    name = "with-a-name"


class ByHand(Diffusion):
    def __init__(self, times=1.0):
        super().__init__()
        self.times = times


class Forgetful(Diffusion):
    def __init__(self, half=1.0):
        super().__init__()
        self.times = 2 * half


class Impostor(Diffusion):
    name = "diffusion"


class WithTensor(Diffusion):
    prior: torch.Tensor = None


def test_a_plain_subclass_has_its_own_name_parameters_and_defaults():
    assert Doubled(times=3).config() == {"name": "doubled", "beta": -0.5, "a": 0.0, "times": 3}
    assert repr(Doubled()) == "Doubled(beta=-0.5, a=0.0, times=2.0)"


@pytest.mark.parametrize(
    "algorithm", [Doubled(times=3.0), Named(a=0.1), Blend([Doubled(), "popular"])], ids=str
)
def test_it_is_loaded_as_itself(algorithm, tmp_path):
    model = Recommender(algorithm, "cpu").fit(search_log())
    model.save(tmp_path / "model")
    loaded = Recommender.load(tmp_path / "model", "cpu")
    assert loaded.algorithm == algorithm
    assert_frame_equal(loaded.recommend(), model.recommend())


def test_a_constructor_of_its_own_names_the_parameters():
    assert Diffusion.from_config(ByHand(4).lasting_config()).times == 4


@pytest.mark.parametrize("algorithm", [Forgetful(3), Impostor(), WithTensor(prior=torch.ones(2))])
def test_what_would_not_come_back_is_not_saved(algorithm, tmp_path):
    with pytest.raises(InputError, match="cannot be written down"):
        Recommender(algorithm).fit(search_log()).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_loading_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "elsewhere.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(Doubled, "__module__", "elsewhere")
    Recommender(Doubled()).fit(search_log()).save(tmp_path / "model")
    monkeypatch.delitem(CLASSES, "doubled")
    with pytest.raises(InputError, match=r"elsewhere\.Doubled\. Import it first"):
        Recommender.load(tmp_path / "model")
    assert "elsewhere" not in sys.modules


def test_a_folder_of_the_parents_lists_is_not_resumed(tmp_path):
    Recommender(Diffusion(-0.5)).fit(search_log()).recommendations().write(f"{tmp_path}/")
    with pytest.raises(InputError, match="another run"):
        Recommender(Doubled()).fit(search_log()).recommendations().write(f"{tmp_path}/")
