"""A small cross-fitted model of where each sample is the denser, behind row scores and the effect size."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.compute.distances import Points
from mlw_plugins.compute.kernels import RadialKernel
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.effect import Effect, measure_effect
from mlw_plugins.explain.refinement import Refinement, can_refine, fit_refinement
from mlw_plugins.explain.region_set import RegionSet
from mlw_plugins.explain.regions import Region, count_among, evidence_among, pack_rows, suits, unpack_rows
from mlw_plugins.scans.distances import pool_bandwidth
from mlw_plugins.scans.pool import Pool
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

N_FOLDS = 4
_STUDY_ROWS = 4000  # From each sample, to learn from. Every row is then scored.
_REFINING_ROWS, _REFINING_CELLS = 25_000, 2**22  # From each sample, and from both.
_CENTRES, _ANCHORS = 384, 128
_MOST_LEAVES, _LEAF_EVIDENCE = 8, 8.0
_PRIOR_STRENGTHS = np.geomspace(0.1, 1e5, 25)


@stored("fold")
@dataclass(frozen=True, eq=False)
class Fold:
    """The chance that a row is current: that of the first leaf which holds it, plus a smooth correction."""

    leaves: tuple[Region, ...]
    rates: np.ndarray  # For each leaf, and last for all other rows.
    weights: np.ndarray
    prior: float
    cutoff: float  # Rows above it form the set on which the effect size is measured, unless it is refined.

    def _facts(self) -> checks.Facts:
        yield "rates", checks.is_array(self.rates, checks.FLOATS, len(self.leaves) + 1)
        yield "prior", 0 < self.prior < 1


@stored("contrast")
@dataclass(frozen=True, eq=False)
class Contrast:
    anchors: np.ndarray
    sigma: float
    offsets: np.ndarray
    folds: tuple[Fold, ...]
    findings: tuple[tuple[Region, float], ...]

    def parts(self, rows: Rows, similarities: np.ndarray | None = None) -> np.ndarray:
        """By fold, part and row: the leaf's rate and the correction. They sum to the row's chance of being current."""
        parts = np.zeros((len(self.folds), 2, len(rows)))
        if (weights := np.array([fold.weights for fold in self.folds])).any():
            if similarities is None:
                similarities = _similarities(self.sigma, Points(rows.matrix).squared_from(self.anchors))
            parts[:, 1] = weights.astype(np.float32) @ (similarities - self.offsets)
        for fold, rates in zip(self.folds, parts[:, 0], strict=True):
            masks = [leaf.members(rows) for leaf in fold.leaves]
            rates[:] = np.select(masks, list(fold.rates[:-1]), fold.rates[-1]) if masks else fold.rates[-1]
        return parts

    def scores(self, rows: Rows, parts: np.ndarray | None = None) -> np.ndarray:
        """An estimate of |q - p| / (q + p), for the densities q of the current data and p of the reference."""
        chances = (self.parts(rows) if parts is None else parts).sum(axis=1).clip(0, 1)
        priors = np.array([[fold.prior] for fold in self.folds])
        current, reference = chances / priors, (1 - chances) / (1 - priors)
        scores = np.abs(np.mean((current - reference) / (current + reference), axis=0))
        for region, score in self.findings:  # A small finding can be too small for any one fold.
            scores = np.maximum(scores, score * region.members(rows))
        return scores

    def suits(self, encoder: Encoder) -> bool:
        regions = [*(leaf for fold in self.folds for leaf in fold.leaves), *(region for region, _ in self.findings)]
        return self.anchors.shape[1] == encoder.width and all(suits(region, encoder) for region in regions)

    def _facts(self) -> checks.Facts:
        yield "anchors", checks.is_array(self.anchors, np.float32, None, None) and (n := len(self.anchors))
        yield "sigma", checks.is_bandwidth(self.sigma)
        yield "offsets", checks.is_array(self.offsets, checks.FLOATS, n, 1)
        yield "folds", self.folds and all(checks.is_array(fold.weights, checks.FLOATS, n) for fold in self.folds)
        yield "findings", all(0 <= score <= 1 for _, score in self.findings)


def fit_contrast(pool: Pool, findings: tuple[tuple[Region, float], ...]) -> tuple[Contrast, np.ndarray, Effect]:
    """The model, every row's score in the pool's order, and the effect on sets that the model picks out."""
    fold_of, encoder = (pool.random_ranks("folds") * N_FOLDS).astype(np.int8), pool.source.encoder
    places = _held_places(pool)
    is_whole = len(places) == len(pool)
    held, is_current = pool.sketch if is_whole and pool.exact else pool.rows(pool.ids[places]), pool.is_current[places]
    trainings = [fold_of[places] != k for k in range(N_FOLDS)]
    model, parts = _fit_model(pool, held, is_current, trainings, findings)

    refinement = None
    if can_refine(encoder, len(held)):
        refinement = fit_refinement(held.matrix, len(encoder.numbers), parts, is_current, trainings)
    score = partial(_score_block, model, refinement)
    if is_whole:
        order = np.argsort(places)
        blocks = [[each[..., order] for each in score(held, parts)]]
    else:
        del held, parts  # The memory budget has no room for them beside a block.
        blocks = list(pool.map(score, "Row scores"))
    scores, selected = (np.concatenate(pieces, axis=-1) for pieces in zip(*blocks, strict=True))
    return model, scores, measure_effect(pool, selected, fold_of)


def _held_places(pool: Pool) -> np.ndarray:
    """The rows to learn from, in random order."""
    if pool.exact:
        return np.flatnonzero(pool.is_matched)
    encoder, rng, most = pool.source.encoder, pool.rng("study"), _STUDY_ROWS
    if can_refine(encoder, len(pool)):
        most = min(_REFINING_ROWS, _REFINING_CELLS // max(encoder.width, len(encoder.centres)) // 2)
    sides = np.flatnonzero(~pool.is_current & pool.is_matched), np.flatnonzero(pool.is_current & pool.is_matched)
    chosen = [rng.choice(side, min(len(side), max(most, _STUDY_ROWS)), replace=False) for side in sides]
    return rng.permutation(np.concatenate(chosen))


def _fit_model(
    pool: Pool,
    held: Rows,
    is_current: np.ndarray,
    trainings: list[np.ndarray],
    findings: tuple[tuple[Region, float], ...],
) -> tuple[Contrast, np.ndarray]:
    """The model, from the first rows of each sample, and its `Contrast.parts` for all the ``held`` rows."""
    is_studied = np.where(is_current, np.cumsum(is_current), np.cumsum(~is_current)) <= _STUDY_ROWS
    studied = slice(None) if is_studied.all() else np.flatnonzero(is_studied)
    anchors = pool.sketch.matrix[:_ANCHORS].copy()
    sigma = pool_bandwidth(pool)
    squared = Points(held.matrix).squared_from(anchors)
    dictionary = RegionSet(pool, held if is_studied.all() else held[studied], _CENTRES if pool.exact else None)
    similarities = _similarities(sigma, squared)
    of_study = similarities[:, studied]
    offsets = of_study.mean(axis=1, keepdims=True)
    fit = partial(_fit_fold, dictionary, _Basis.of(of_study - offsets), is_current[studied])
    folds = pool.resources.workers.map(fit, [training[studied] for training in trainings], "Effect size")
    model = Contrast(anchors, sigma, offsets, tuple(folds), findings)
    return model, model.parts(held, similarities)


def _score_block(
    model: Contrast, refinement: Refinement | None, rows: Rows, parts: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score, and whether each fold's set holds it."""
    parts = model.parts(rows) if parts is None else parts
    selected = parts.sum(axis=1) > np.array([[fold.cutoff] for fold in model.folds])
    if refinement is not None:
        selected[refinement.improves] = refinement.select(rows.matrix, parts)[refinement.improves]
    return model.scores(rows, parts), selected


def _similarities(sigma: float, squared: np.ndarray) -> np.ndarray:
    return RadialKernel("gaussian", (sigma,)).values(squared)


@dataclass(frozen=True, eq=False)
class _Basis:
    """Uncorrelated smooth functions of unit variance, and how much weight each deserves beforehand."""

    values: np.ndarray
    from_similarities: np.ndarray
    priors: np.ndarray

    @staticmethod
    def of(centred: np.ndarray) -> "_Basis":
        variances, vectors = np.linalg.eigh((centred @ centred.T).astype(np.float64) / centred.shape[1])
        kept = variances > max(1e-5 * variances[-1], 1e-12)
        transform = vectors[:, kept].T / np.sqrt(variances[kept])[:, None]
        return _Basis(transform.astype(np.float32) @ centred, transform, np.sqrt(variances[kept] / variances[-1]))


def _fit_fold(dictionary: RegionSet, basis: _Basis, is_current: np.ndarray, training: np.ndarray) -> Fold:
    size, n_current = int(training.sum()), int((training & is_current).sum())
    if n_current in (0, size):
        return Fold((), np.array([0.5]), np.zeros(basis.from_similarities.shape[1]), 0.5, np.inf)
    prior = n_current / size
    leaves, rates, fitted = _fit_leaves(dictionary.bits, training, is_current, prior)
    weights, left_out = _fit_smooth(basis, np.where(training, is_current - fitted, 0), size)
    cutoff = _best_cutoff((fitted + left_out)[training], is_current[training])
    return Fold(tuple(map(dictionary.region, leaves)), rates, weights, prior, cutoff)


def _fit_leaves(
    bits: np.ndarray, training: np.ndarray, is_current: np.ndarray, prior: float
) -> tuple[list[int], np.ndarray, np.ndarray]:
    """A decision list: its regions, the share of current rows in each and in the rest, and each row's share."""
    left, current = pack_rows(training), pack_rows(is_current)
    promising = np.flatnonzero(np.abs(evidence_among(bits, left, current)) > _LEAF_EVIDENCE)
    bits, held = bits[promising], []
    leaves: list[int] = []
    while len(bits) and len(leaves) < _MOST_LEAVES:
        strength = np.abs(evidence_among(bits, left, current))
        best = int(np.argmax(strength))
        if strength[best] <= _LEAF_EVIDENCE:
            break
        leaves.append(int(promising[best]))
        held.append(bits[best] & left)
        left = left & ~bits[best]
    sets = np.array([*held, left])
    sizes, n_current = count_among(sets, pack_rows(training), current)
    rates = (n_current + prior) / (sizes + 1)
    return leaves, rates, rates @ np.array([unpack_rows(rows, len(training)) for rows in sets])


def _fit_smooth(basis: _Basis, residuals: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Shrunken weights on the similarities, and each row's prediction with its own label left out."""
    residuals = residuals.astype(np.float32)
    coefficients = (basis.values @ residuals).astype(np.float64) / size
    squared_z = size**2 * coefficients**2 / max(float(residuals @ residuals), 1e-12)
    ratios = _PRIOR_STRENGTHS[:, None] * basis.priors
    gains = np.sum(squared_z * ratios / (1 + ratios) - np.log1p(ratios), axis=1) / 2
    if gains.max() < 1.5:  # The marginal likelihood prefers no smooth part.
        return np.zeros(basis.from_similarities.shape[1]), np.zeros(len(residuals))
    shrinkage = ratios[np.argmax(gains)] / (1 + ratios[np.argmax(gains)])
    leverage = shrinkage.astype(np.float32) @ np.square(basis.values) / size
    fitted = (shrinkage * coefficients).astype(np.float32) @ basis.values
    return (shrinkage * coefficients) @ basis.from_similarities, fitted - leverage * residuals


def _best_cutoff(chances: np.ndarray, is_current: np.ndarray) -> float:
    """The cutoff with the largest difference in shares, less one standard error so that noise adds no rows."""
    order = np.argsort(-chances)
    chances, is_current = chances[order], is_current[order]
    n, m = is_current.sum(), (~is_current).sum()
    shares = np.arange(1, m + n) / (m + n)
    gains = np.cumsum(np.where(is_current, 1 / n, -1 / m))[:-1] - np.sqrt(shares * (1 - shares) * (1 / m + 1 / n))
    gains[chances[:-1] - chances[1:] < 1e-6] = 0
    best = int(np.argmax(gains))
    return float(chances[best : best + 2].mean()) if gains[best] > 0 else np.inf
