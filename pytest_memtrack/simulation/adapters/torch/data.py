"""Runs data loaders on simulated tensors, with the program's own process as their one worker."""

from __future__ import annotations

import copy
import random
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.utils.data import DataLoader
from torch.utils.data._utils import collate, worker

from ..base import SimulationAdapter


class DataLoaders(SimulationAdapter):
    library = "torch.utils.data"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(DataLoader, "_get_iterator", _without_workers)
        # With no workers to keep, each epoch needs an iterator of its own.
        self.patches.set(DataLoader, "__iter__", lambda loader: loader._get_iterator())
        # For a data set that makes its own batches.
        self.patches.wrap(collate, "collate", lambda original: partial(_as_worker, None, original))


def _without_workers(get_iterator: Any) -> Any:
    """Workers hand over their batches in shared memory, which fake tensors do not have."""

    def iterate(loader: DataLoader[Any]) -> Any:
        if not loader.num_workers:
            return get_iterator(loader)
        loader = copy.copy(loader)
        dataset = copy.copy(loader.dataset) if loader.worker_init_fn else loader.dataset
        # In a worker, collating would put the batch in shared memory.
        outside = partial(_as_worker, None, loader.collate_fn)
        vars(loader).update(num_workers=0, timeout=0, dataset=dataset, collate_fn=outside)
        info = worker.WorkerInfo(id=0, num_workers=1, seed=torch.initial_seed(), dataset=dataset)
        if loader.worker_init_fn:
            _as_worker(info, _keeping_seeds, loader.worker_init_fn)
        iterator = _as_worker(info, get_iterator, loader)
        iterator._dataset_fetcher = SimpleNamespace(
            fetch=partial(_as_worker, info, iterator._dataset_fetcher.fetch)
        )
        return iterator

    return iterate


def _as_worker(info: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Meanwhile `get_worker_info()` gives `info`."""
    before, worker._worker_info = worker._worker_info, info
    try:
        return function(*args, **kwargs)
    finally:
        worker._worker_info = before


def _keeping_seeds(initialise: Callable[[int], object]) -> None:
    """A real worker's seeds do not reach the process that shuffles and trains."""
    with ExitStack() as states:
        states.callback(torch.set_rng_state, torch.get_rng_state())
        states.callback(random.setstate, random.getstate())
        if (numpy := sys.modules.get("numpy")) is not None:
            states.callback(numpy.random.set_state, numpy.random.get_state())
        initialise(0)
