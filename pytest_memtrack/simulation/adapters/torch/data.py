"""Runs a data loader's workers in turn, in this process.

Real ones hand over their batches in shared memory, which simulated tensors do not have.
"""

from __future__ import annotations

import copy
import os
import random
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch.utils import data
from torch.utils.data._utils import collate, worker

from ....patches import restore_environment
from ..base import SimulationAdapter


class _ThreadState(threading.local):
    info: Any = None


_thread = _ThreadState()


class DataLoaders(SimulationAdapter):
    library = "torch.utils.data"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(data.DataLoader, "_get_iterator", _in_this_process)
        # With no workers to keep, each epoch needs an iterator of its own.
        self.patches.set(data.DataLoader, "__iter__", lambda loader: loader._get_iterator())
        # In place, since programs import it by name.
        self.patches.update(
            worker.get_worker_info, __code__=_get_info.__code__, __kwdefaults__={"state": _thread}
        )
        # For a data set that makes its own batches.
        self.patches.wrap(collate, "collate", lambda original: partial(_as_no_worker, original))


def _get_info(*, state: _ThreadState) -> Any:
    return state.info or globals()["_worker_info"]  # It runs with the globals of torch's module.


def _as_no_worker(collate_fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """In a worker, collating would put the batch in shared memory."""
    before, _thread.info = _thread.info, None
    try:
        return collate_fn(*args, **kwargs)
    finally:
        _thread.info = before


def _in_this_process(get_iterator: Any) -> Any:
    def iterate(loader: Any) -> Any:
        if not loader.num_workers:
            return get_iterator(loader)
        alone = copy.copy(loader)
        vars(alone).update(num_workers=0, timeout=0)
        if isinstance(loader.dataset, data.IterDataPipe):  # It allows only one iterator at a time.
            return get_iterator(alone)
        vars(alone)["_dataset_kind"] = data._DatasetKind.Map  # So that the data set is not started yet.
        iterator = get_iterator(alone)
        workers = [_Worker(loader, number, iterator._base_seed) for number in range(loader.num_workers)]
        iterator._dataset_fetcher = _Turns(workers)
        return iterator

    return iterate


class _Turns:
    """Stands for the fetcher of a loader with no workers."""

    def __init__(self, workers: list[_Worker]) -> None:
        self._workers = deque(workers)

    def fetch(self, index: Any) -> Any:
        while self._workers:
            try:
                batch = self._workers[0].fetch(index)
            except StopIteration:
                self._workers.popleft()
            else:
                self._workers.rotate(-1)
                return batch
        raise StopIteration


class _Worker:
    def __init__(self, loader: Any, number: int, base_seed: int) -> None:
        self._loader, dataset = loader, loader.dataset
        self._info = worker.WorkerInfo(
            id=number, num_workers=loader.num_workers, seed=base_seed + number, dataset=dataset
        )
        # As after a fork, it has attributes of its own. A copy of the data set would run its `__del__`.
        may_change = loader.worker_init_fn or isinstance(dataset, data.IterableDataset)
        self._attributes = [(part, dict(vars(part))) for part in _parts(dataset)] if may_change else []
        self._fetcher: Any = None

    def fetch(self, index: Any) -> Any:
        with self._running():
            if self._fetcher is None:
                self._start(self._loader)
            return self._fetcher.fetch(index)

    def _start(self, loader: Any) -> None:
        if loader.worker_init_fn:
            with _settings_kept():
                torch.default_generator.manual_seed(self._info.seed)
                loader.worker_init_fn(self._info.id)
        collate_fn = partial(_as_no_worker, loader.collate_fn)
        self._fetcher = data._DatasetKind.create_fetcher(
            loader._dataset_kind, loader.dataset, loader._auto_collation, collate_fn, loader.drop_last
        )

    @contextmanager
    def _running(self) -> Iterator[None]:
        with ExitStack() as undo:
            undo.callback(setattr, _thread, "info", _thread.info)
            _thread.info = self._info
            for part, attributes in self._attributes:
                undo.callback(object.__setattr__, part, "__dict__", vars(part))
                object.__setattr__(part, "__dict__", attributes)
            yield


def _parts(dataset: Any) -> Iterator[Any]:
    """A data set, and those that torch's own wrappers hold, if they have attributes."""
    if type(dataset).__dictoffset__:
        yield dataset
    if isinstance(dataset, data.Subset):
        yield from _parts(dataset.dataset)
    elif isinstance(dataset, data.ConcatDataset):
        for inner in dataset.datasets:
            yield from _parts(inner)


@contextmanager
def _settings_kept() -> Iterator[None]:
    """What a real worker sets up for itself does not reach the process that shuffles and trains."""
    with ExitStack() as undo:
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        undo.callback(random.setstate, random.getstate())
        if (numpy := sys.modules.get("numpy")) is not None:
            undo.callback(numpy.random.set_state, numpy.random.get_state())
        undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(restore_environment, dict(os.environ))
        yield
