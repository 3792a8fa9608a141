"""Vectors for text with no model: weighted word and character n-grams, along their main axes."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlw_plugins.encoding.embedding.codes import code_slots, with_codes, without_times
from mlw_plugins.runtime.jit import compiled, inner
from mlw_plugins.runtime.workers import steps
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_MOST_GRAMS, _AXES, _SPARE_AXES = 8192, 64, 16
_FITTED_TEXTS, _TEXTS_AT_ONCE = 4096, 512
_RUN = 4  # Characters in an n-gram, the spaces around a word included.
_UNSPACED = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF))


def is_unspaced(character: str) -> bool:
    """Whether it is of a script that is written without spaces, such as Chinese, Japanese or Thai."""
    return any(first <= ord(character) <= last for first, last in _UNSPACED)


def split_words(texts: Sequence[str]) -> list[str]:
    """Each text in lower case, with spaces for punctuation, and around each symbol or unspaced character."""
    lowered = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    table = {ord(character): _spaced(character) for character in set().union(*lowered)}
    return [text.translate(table) for text in lowered]


def _spaced(character: str) -> str:
    group = unicodedata.category(character)
    if character in "'\u2019":
        return "'"
    if group[0] in "LMN":
        return f" {character} " if is_unspaced(character) else character
    return f" {character} " if group in ("So", "Sc") else " "


@stored("ngrams")
@dataclass(frozen=True, eq=False)
class Ngrams:
    """``grams`` are ascending hashes: odd for a word or a pair of words, and even for a run of characters."""

    grams: np.ndarray
    weights: np.ndarray
    axes: np.ndarray
    slots: tuple[int, ...] = ()  # Where digits are told apart.

    def vectors(self, texts: Sequence[str | None]) -> np.ndarray:
        """A vector of length 1 for each text, or zeros if it has no known n-gram."""
        axes = self.axes.astype(np.float32)
        parts = [
            _weighted(_hashed(texts[p], self.slots), self.grams, self.weights) @ axes
            for p in steps(len(texts), _TEXTS_AT_ONCE)
        ]
        vectors = np.concatenate([axes[:0], *parts])
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))

    def _facts(self) -> checks.Facts:
        yield "grams", checks.is_array(self.grams, np.int64, None) and (n := len(self.grams))
        yield "weights", checks.is_array(self.weights, np.float32, n)
        yield "axes", checks.is_array(self.axes, np.float16, n, None)


def fit_ngrams(shuffled: Sequence[str | None], rng: np.random.Generator) -> Ngrams:
    """Latent semantic analysis of pooled texts in random order, by a randomised singular value decomposition."""
    slots = code_slots(split_words([without_times(text or "") for text in shuffled[:_FITTED_TEXTS]]))
    hashed = _hashed(shuffled[:_FITTED_TEXTS], slots)
    grams, counts = np.unique(hashed.indices, return_counts=True)
    # An n-gram of one text alone makes it like no other.
    kept = np.sort(np.argsort(-counts, kind="stable")[: int(np.clip(np.sum(counts > 1), 1, _MOST_GRAMS))])
    grams, counts = (grams[kept].astype(np.int64), counts[kept]) if len(grams) else (np.zeros(1, np.int64), 1)
    weights = np.log((hashed.shape[0] + 1) / np.atleast_1d(counts)).astype(np.float32)
    matrix = _weighted(hashed, grams, weights)
    basis = rng.standard_normal((len(grams), _AXES + _SPARE_AXES), dtype=np.float32)
    for _ in range(3):
        basis = matrix.T @ np.linalg.qr(matrix @ basis)[0]
    axes = np.linalg.svd(basis, full_matrices=False)[0][:, :_AXES]
    return Ngrams(grams, weights, np.ascontiguousarray(axes, dtype=np.float16), slots)


def _hashed(texts: Sequence[str | None], slots: tuple[int, ...]) -> sparse.csr_matrix:
    """By text and hash, a 1 for each n-gram that it has. Digits but a code's are alike, or any id would be drift."""
    split = split_words([without_times(text or "") if slots else text or "" for text in texts])
    spaced = [f" {with_codes(text, slots) if slots else text} " for text in split]
    points = np.frombuffer("".join(spaced).encode("utf-32-le"), np.uint32).astype(np.int64)
    points[(points > ord("0")) & (points <= ord("9"))] = ord("0")
    ends, hashes = np.cumsum([0, *map(len, spaced)]), np.empty(2 * len(points), np.int32)
    starts = np.zeros(len(ends), np.int64)
    _hash_all(points, ends, hashes, starts)
    found = sparse.csr_matrix((np.ones(starts[-1], bool), hashes[: starts[-1]], starts), (len(texts), 2**30))
    found.sum_duplicates()
    return found


def _weighted(hashed: sparse.csr_matrix, grams: np.ndarray, weights: np.ndarray) -> sparse.csr_matrix:
    """Rare n-grams weigh more. A text's words together weigh as much as its runs of characters, however long it is."""
    places = np.searchsorted(grams, hashed.indices).clip(max=len(grams) - 1)
    known = np.flatnonzero(grams[places] == hashed.indices)
    rows, places = np.arange(hashed.shape[0]).repeat(np.diff(hashed.indptr))[known], places[known]
    family = 2 * rows + grams[places] % 2
    values = weights[places] / np.sqrt(np.bincount(family, weights[places] ** 2) + 1e-12)[family]
    return sparse.csr_matrix((values.astype(np.float32), (rows, places)), (hashed.shape[0], len(grams)))


@inner
def _folded(state: int, point: int) -> int:
    return (state * 1_000_003 + point) % 2_147_483_629


@compiled
def _hash_all(points: np.ndarray, ends: np.ndarray, hashes: np.ndarray, starts: np.ndarray) -> None:
    at = 0
    for text in range(len(ends) - 1):
        word = before = length = 0
        for i in range(ends[text] + 1, ends[text + 1]):
            if points[i] != 32:
                word, length = _folded(word, points[i]), length + 1
            if length + (points[i] == 32) >= _RUN - 1:
                run = 0
                for k in range(i - _RUN + 1, i + 1):
                    run = _folded(run, points[k])
                hashes[at], at = run % 2**29 * 2, at + 1
            if points[i] == 32 and length:
                hashes[at], at = word % 2**29 * 2 + 1, at + 1
                if before:
                    hashes[at], at = _folded(_folded(before, 32), word) % 2**29 * 2 + 1, at + 1
                word, before, length = 0, word, 0
        starts[text + 1] = at
