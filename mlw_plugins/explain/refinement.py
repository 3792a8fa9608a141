"""A second step for the effect size: each coordinate and its square, fitted beside the row scores' model.

That model learns from a few thousand rows, through distances. It finds clusters, but blurs a slight change of place
or spread in several columns, which this step recovers from many more rows.
"""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.encoding.encoder import Encoder

_MOST_TERMS, _ROWS_PER_TERM = 512, 20
_REACH = 4.0  # In standard deviations, so that no outlier sets a weight.
_SCALING_ROWS = 4096
_LEAST_SQUARES = 0.1  # A term with a smaller sum of squares is constant but for rounding.
_ROUNDS = 3
_CLEAR = 2.5  # Standard errors by which a pattern among the terms must exceed chance.


def can_refine(encoder: Encoder, n_rows: int) -> bool:
    """With few rows for each term, the step would cost time and learn noise."""
    return encoder.width + len(encoder.numbers) <= min(_MOST_TERMS, n_rows // _ROWS_PER_TERM)


@dataclass(frozen=True, eq=False)
class _Terms:
    """Numbers are centred on their medians and come first. Each side has its own scale, which evens out a skew."""

    up: np.ndarray
    down: np.ndarray

    @staticmethod
    def fit(numbers: np.ndarray) -> "_Terms":
        sides = np.maximum(numbers, 0), np.minimum(numbers, 0)
        squares = (
            np.square(side, dtype=np.float64).sum(axis=0) / np.maximum(np.count_nonzero(side, axis=0), 1)
            for side in sides
        )
        return _Terms(*((1 / np.sqrt(np.where(square > 1e-30, square, 1))).astype(np.float32) for square in squares))

    def of(self, matrix: np.ndarray) -> np.ndarray:
        numbers = matrix[:, : len(self.up)]
        numbers = (np.maximum(numbers, 0) * self.up + np.minimum(numbers, 0) * self.down).clip(-_REACH, _REACH)
        return np.hstack([numbers, matrix[:, len(self.up) :], np.square(numbers)])


@dataclass(frozen=True, eq=False)
class Refinement:
    """For each fold that it improves, a linear score that is positive where the current data is the denser."""

    terms: _Terms
    improves: np.ndarray
    term_weights: np.ndarray
    part_weights: np.ndarray
    cutoffs: np.ndarray

    def select(self, matrix: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """By fold and row. ``parts`` are those of the model's chances, by fold, part and row."""
        scores = self.term_weights @ self.terms.of(matrix).T + np.einsum("fp,fpr->fr", self.part_weights, parts)
        return scores > self.cutoffs[:, None]


def fit_refinement(
    matrix: np.ndarray, n_numbers: int, parts: np.ndarray, is_current: np.ndarray, trainings: list[np.ndarray]
) -> Refinement | None:
    """None if it improves no fold. Rows outside a fold's training rows lend their values, and never their labels."""
    terms = _Terms.fit(matrix[:_SCALING_ROWS, :n_numbers])
    values = terms.of(matrix)
    means = values.mean(axis=0)
    values -= means
    gram = (values.T @ values).astype(np.float64)
    scales = (np.diag(gram) > _LEAST_SQUARES) / np.sqrt(np.maximum(np.diag(gram), _LEAST_SQUARES))
    variances, vectors = np.linalg.eigh(gram * scales * scales[:, None])
    kept = variances > 1e-4
    # The symmetric root leaves each whitened term nearest to its own, so a change in one column stays in one term.
    whiten = scales[:, None] * (vectors[:, kept] / np.sqrt(variances[kept])) @ vectors[:, kept].T

    targets = np.empty((len(trainings), 1 + parts.shape[1], len(values)), np.float32)
    targets[:, 0] = [_standard_labels(is_current, training) for training in trainings]
    targets[:, 1:] = parts - parts.mean(axis=2, keepdims=True)
    projections = (targets.reshape(-1, len(values)) @ values).reshape(*targets.shape[:2], -1) @ whiten
    products = targets.astype(np.float64) @ targets.transpose(0, 2, 1)
    fits = [_fit_fold(*fold, matrix.shape[1]) for fold in zip(projections, products, strict=True)]
    whitened, part_weights = map(np.array, zip(*fits, strict=True))
    if not whitened.any():
        return None
    weights = (whitened @ whiten.T).astype(np.float32)
    cutoffs = weights @ means + np.sum(part_weights * parts.mean(axis=2), axis=1)
    return Refinement(terms, whitened.any(axis=1), weights, part_weights, cutoffs)


def _standard_labels(is_current: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Centred and scaled so that, by chance, the product with a vector of length 1 has variance 1."""
    labels = (is_current - is_current[training].sum() / max(1, training.sum())) * training
    return labels / max(labels.std(), 1e-12)


def _fit_fold(projections: np.ndarray, products: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights on the whitened terms, shrunk by empirical Bayes, and free weights on the model's parts.

    The labels come first and the parts after, both in ``projections`` on the terms and in their own ``products``.
    """
    labels, parts = projections[0], projections[1:]
    scores = labels
    for _ in range(_ROUNDS):
        prior, trust = _prior(scores, width)
        # Generalised least squares: the parts get no credit for what the terms are trusted to explain.
        normal = products[1:, 1:] - (parts * trust) @ parts.T
        evidence = products[1:, 0] - parts @ (trust * labels + (1 - trust) * prior)
        part_weights = np.linalg.solve(normal + np.diag(1e-3 * np.diag(products)[1:] + 1e-9), evidence)
        scores = labels - part_weights @ parts
    prior, trust = _prior(scores, width)
    return trust * scores + (1 - trust) * prior, part_weights


def _prior(scores: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """For each term's standard score, the value that it is shrunk towards, and the share of it that is kept.

    Among the coordinates, and again among their squares, one may stand out, all may move together, or all may scatter.
    """
    prior, trust = np.zeros((2, len(scores)))
    stands_out = scores**2 > _CLEAR**2 + 2 * np.log(len(scores))
    trust[stands_out] = 1 - 1 / scores[stands_out] ** 2
    for block in np.split(np.arange(len(scores)), [width]):
        if not (size := len(rest := block[~stands_out[block]])):
            continue
        if (mean := scores[rest].mean()) ** 2 * size > _CLEAR**2:
            prior[rest] = mean
        if (variance := np.mean((scores - prior)[rest] ** 2)) > 1 + _CLEAR * np.sqrt(2 / size) + 2 / size:
            trust[rest] = 1 - 1 / variance
    return prior, trust
