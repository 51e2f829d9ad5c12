"""Lets Hugging Face transformers decode generated tokens."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ....torchlib.fakes import is_simulated
from ...values.caveats import Basis, Caveats
from ...values.placeholders import PlaceholderInt
from ..base import SimulationAdapter


class Tokenizers(SimulationAdapter):
    library = "transformers.tokenization_utils_base"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(library.PreTrainedTokenizerBase, "decode", _with_ordinary_words)


def _with_ordinary_words(decode: Any) -> Any:
    """The placeholder, 1, is often a special token. Its text would be empty when a reward model reads it."""

    @functools.wraps(decode)
    def decode_guesses(tokenizer: Any, token_ids: Any, *args: Any, **kwargs: Any) -> Any:
        return decode(
            tokenizer, _plain(token_ids, functools.cache(lambda: _word(tokenizer))), *args, **kwargs
        )

    return decode_guesses


def _word(tokenizer: Any) -> int:
    Caveats.current.guessed(Basis.NO_MATCH)
    return int(tokenizer.vocab_size) // 2


def _plain(ids: Any, word: Callable[[], int]) -> Any:
    ids = ids.tolist() if is_simulated(ids) else ids
    if type(ids) in (list, tuple):
        return [_plain(each, word) for each in ids]
    return word() if type(ids) is PlaceholderInt else ids
