"""Text as its pieces of three and four characters, which survive a typing error or a new word.

Case, accents and punctuation do not count, and digits are parted from letters, so "Halo-4" and
"halo4" have the same pieces. In scripts without spaces, each character is a word.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import torch

from graphrec_torch.kernels.csr import Csr

LENGTHS = (3, 4)
_ACCENTS = re.compile("[\u0300-\u036f\ufe00-\ufe0f'\u2019]")
_SIGNS = "\u2190-\u2bff\u2e80-\u2fff\u3040-\ud7ff\uf900-\U0010ffff"  # Chinese, kana, emoji
_MARKED = "\u0900-\u0eff"  # in Indic scripts and Thai, vowels are marks and no letters
_WORD = re.compile(rf"[{_SIGNS}]|\d+|(?:[^\W\d_{_SIGNS}]|[{_MARKED}])+")
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that distinct pieces as good as never collide


def words(text: str) -> list[str]:
    return _WORD.findall(_ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


def pieces(text: str) -> list[str]:
    """One text's pieces, in the order of `hashed`. Spaces mark the ends of words."""
    line = _line(text)
    return [line[at : at + n] for n in LENGTHS for at in range(len(line) - n + 1)]


def hashed(texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """For every piece, the number of its text and a 64-bit key."""
    codes = np.frombuffer("\0".join(map(_line, texts)).encode("utf-32-le"), np.uint32)
    is_letter = codes > 0
    numbers, keys, whole = np.cumsum(~is_letter, dtype=np.int32), codes.astype(np.uint64), is_letter
    found = []
    for length in range(2, max(LENGTHS) + 1):
        keys = keys[:-1] * _MIXER + codes[length - 1 :]
        whole = whole[:-1] & is_letter[length - 1 :]
        if length in LENGTHS:
            found.append((numbers[: len(keys)][whole], keys[whole]))
    return np.concatenate([n for n, _ in found]), np.concatenate([k for _, k in found])


class Pieces:
    """The pieces that some texts have. `of_texts` has a row for each text, with a 1 for each."""

    def __init__(self, texts: Sequence[str]):
        numbers, keys = hashed(texts)
        columns, self.keys = pd.factorize(keys, sort=True)
        del keys
        self.of_texts = self._rows(numbers, columns, len(texts))

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's column, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        columns = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[columns] == keys, columns, -1)

    def shares(self, texts: Sequence[str]) -> Csr:
        """A row for each text, in which those of its pieces that are known share a sum of 1."""
        numbers, keys = hashed(texts)
        columns = self.find(keys)
        rows = self._rows(numbers[columns >= 0], columns[columns >= 0], len(texts))
        lengths = np.diff(rows.indptr.numpy())
        return rows.with_values(torch.from_numpy(1 / lengths.repeat(lengths).astype(np.float32)))

    def _rows(self, numbers: np.ndarray, columns: np.ndarray, height: int) -> Csr:
        pairs = numbers.astype(np.int64) << 32
        pairs |= columns
        pairs.sort()
        is_first = np.ones(len(pairs), bool)
        is_first[1:] = pairs[1:] != pairs[:-1]
        pairs = pairs[is_first]
        indptr = pairs.searchsorted(np.arange(height + 1) << 32)
        parts = (torch.from_numpy(part.astype(np.int32)) for part in (indptr, pairs))
        return Csr(next(parts), next(parts), None, len(self))


def _line(text: str) -> str:
    return f" {' '.join(words(text))} "
