"""A tree is read from memory only for as long as nothing in it has changed."""

import gc
import weakref

import pytest
import torch
from torch import nn

from pytest_memtrack.coasting.model_state import ModelState
from pytest_memtrack.coasting.module_tree import parameters_of


def model():
    made = nn.Sequential(nn.Linear(2, 2), nn.Sequential(nn.Dropout(0.1), nn.Linear(2, 2)))
    made[1][1].weight = made[0].weight
    made[1].sizes = [1]
    return made


def state(module):
    found = ModelState([module])
    return found.digest, found.weights()


CHANGES = {
    "scalar": lambda m: setattr(m[1][0], "p", 0.2),
    "mode": lambda m: m[1][0].eval(),
    "new attribute": lambda m: vars(m[1][1]).update(chunk=4),
    "list": lambda m: m[1].sizes.append(2),
    "class": lambda m: setattr(m[1][0], "__class__", nn.Dropout1d),
    "child": lambda m: m[1]._modules.update({"0": nn.Tanh()}),
    "child removed": lambda m: m[1].pop(1),
    "parameter": lambda m: m[0]._parameters.update(bias=None),
    "frozen": lambda m: m[0].bias.requires_grad_(False),
    "buffer": lambda m: m[0].register_buffer("mask", torch.ones(2)),
    "hook": lambda m: m[1][0].register_forward_hook(lambda *_: None),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_anywhere_is_seen(change):
    module = model()
    before = state(module)
    assert state(module.train()) == before
    CHANGES[change](module)
    assert sorted(map(id, parameters_of(module))) == sorted(map(id, module.parameters()))
    assert state(module) != before


def test_nothing_is_kept_alive():
    module = model()
    module[0].parent = [module]
    state(module)
    references = list(map(weakref.ref, (module, module[0].weight)))
    del module
    gc.collect()
    assert [each() for each in references] == [None, None]


def test_saving_a_transformers_model_changes_nothing_that_steers_it(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=8, dtype=torch.float32)
    module = transformers.GPT2Model(config)
    before = state(module)
    module.save_pretrained(tmp_path)
    assert state(module) == before
    module.config.dtype = torch.bfloat16
    assert state(module) != before


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_module_has_tables_of_another_kind():
    scripted = nn.Sequential(torch.jit.script(nn.Linear(2, 2)))
    assert state(scripted) == state(scripted)
    assert len(parameters_of(scripted)) == 2
