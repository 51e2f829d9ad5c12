"""Reads a checkpoint on a server without its large tensors, into a small file that a simulation can load."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

from .safetensors import LENGTH_BYTES, METADATA, Entry, sample_span, without_weights
from .serialization import MOST_BYTES_KEPT, STAND_IN_RECORD

# Given a start and an end. It returns None if the server can send only the start of a file.
Read = Callable[[int, int], bytes | None]
Span = tuple[int, int]

SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".pth.tar", ".ckpt")
# The Hub limits requests, and a large model has thousands of small tensors between its large ones.
_MOST_REQUESTS_FOR_FLOATS = 64
_MOST_SAMPLES = 8
_PARALLEL_REQUESTS = 8
_MOST_HEADER_BYTES = 100_000_000  # As in safetensors.
_ZIP_START = b"PK\3\4"


def stand_in(name: str, size: int, read: Read) -> bytes | None:
    """None if the file must be downloaded whole."""
    start = read(0, LENGTH_BYTES) or b""
    try:
        if name.endswith(".safetensors"):
            return _of_safetensors(int.from_bytes(start, "little"), size, read)
        return _of_torch_zip(size, read) if start.startswith(_ZIP_START) else None
    except (ValueError, zipfile.BadZipFile):  # The library that loads the file will say what is wrong.
        return None


def _of_safetensors(length: int, size: int, read: Read) -> bytes | None:
    if length > _MOST_HEADER_BYTES or (base := LENGTH_BYTES + length) > size:
        return None
    header: dict[str, Any] = json.loads((read(0, base) or b"")[LENGTH_BYTES:])
    metadata = header.pop(METADATA, None)
    spans = {
        name: (base + each["data_offsets"][0], base + each["data_offsets"][1])
        for name, each in header.items()
    }
    small = {name: span for name, span in spans.items() if 0 < span[1] - span[0] <= MOST_BYTES_KEPT}
    # Programs branch on integers, such as step counts and the description of a quantized weight.
    integers = [span for name, span in small.items() if header[name]["dtype"].startswith(("I", "U", "BOOL"))]
    samples = {name: sample_span(*spans[name]) for name in _may_be_tied(header) if name not in small}
    data = _read_spans(read, [*integers, *samples.values()], set(small.values()) - set(integers))
    entries = {
        name: Entry(
            header[name]["dtype"],
            header[name]["shape"],
            data.get(span, b""),
            data.get(samples.get(name, (0, 0)), b""),
        )
        for name, span in sorted(spans.items(), key=lambda item: item[1])
    }
    return without_weights(entries, metadata)


def _may_be_tied(header: dict[str, Any]) -> list[str]:
    """Embeddings and heads have a row for each token, which is more than any layer's matrix has."""
    rows = {
        name: each["shape"][0]
        for name, each in header.items()
        if len(each["shape"]) == 2 and all(each["shape"])
    }
    most = max(rows.values(), default=0)
    names = [name for name, count in rows.items() if count == most]
    return names if len(names) <= _MOST_SAMPLES else []


def _of_torch_zip(size: int, read: Read) -> bytes | None:
    """`torch.save` writes a zip file, with a pickle and a record for each storage."""
    with zipfile.ZipFile(remote := _RemoteFile(size, read)) as archive:
        records = {each.filename.partition("/")[2]: each for each in archive.infolist()}
        if "data.pkl" not in records or "constants.pkl" in records:  # TorchScript is loaded by C++.
            return None
        # With this record, torch would work out where a storage is from the sizes of those before it.
        records.pop(".format_version", None)
        starts = sorted([*(each.header_offset for each in archive.infolist()), archive.start_dir])
        ends = dict(pairwise(starts))
        spans = {name: (each.header_offset, ends[each.header_offset]) for name, each in records.items()}
        storages = {name for name in records if name.startswith("data/")}
        small = [spans[name] for name in storages if records[name].file_size <= MOST_BYTES_KEPT]
        remote.fetched = _read_spans(read, [spans[name] for name in records.keys() - storages], small)
        with zipfile.ZipFile(result := io.BytesIO(), "w") as copy:
            for name, record in records.items():
                copy.writestr(record.filename, archive.read(record) if spans[name] in remote.fetched else b"")
            copy.writestr(records["data.pkl"].filename.replace("/data.pkl", f"/{STAND_IN_RECORD}"), b"")
    return result.getvalue()


def _read_spans(read: Read, needed: Iterable[Span], optional: Iterable[Span]) -> dict[Span, bytes]:
    """Neighbours share a request. Of the optional spans, the shortest come first."""
    by_shortest = sorted(_runs(optional), key=lambda run: min(end - start for start, end in run))
    runs = _runs([*needed, *(span for run in by_shortest[:_MOST_REQUESTS_FOR_FLOATS] for span in run)])
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        blocks = list(pool.map(lambda run: read(run[0][0], run[-1][1]), runs))
    return {
        (start, end): block[start - run[0][0] : end - run[0][0]]
        for run, block in zip(runs, blocks, strict=True)
        if block is not None
        for start, end in run
    }


def _runs(spans: Iterable[Span]) -> list[list[Span]]:
    runs: list[list[Span]] = []
    for span in sorted(spans):
        if runs and runs[-1][-1][1] == span[0]:
            runs[-1].append(span)
        else:
            runs.append([span])
    return runs


class _RemoteFile(io.RawIOBase):
    def __init__(self, size: int, read: Read) -> None:
        self.fetched: dict[Span, bytes] = {}
        self._size, self._read, self._position = size, read, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._position = self._size if size < 0 else min(start + size, self._size)
        for (first, last), block in self.fetched.items():
            if first <= start and end <= last:
                return block[start - first : end - first]
        if (data := self._read(start, end) if start < end else b"") is None:
            raise zipfile.BadZipFile("the server sends no ranges")
        return data
