"""The unit vector w with the largest sqrt(w' more w) - sqrt(w' less w), for two second-moment matrices."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg

SOLVERS = ("auto", "line_search", "gradient")

_LINE_SEARCH_WIDTH = 128
_GRID = np.arange(-16.0, 25, 4)  # Of log(gamma / (1 - gamma)), since the best gamma can lie very near 0 or 1.
_MOST_EIGENVECTORS = 120
_TOLERANCE = 1e-9
_LANCZOS_STEPS = 20
_SMOOTHING = 1e-5  # Of the distance.


def best_slice(solver: str, more: np.ndarray, less: np.ndarray) -> np.ndarray:
    if not more.any():
        return _top_eigenpair(-less)[1]
    by_line = solver == "line_search" or (solver == "auto" and len(more) <= _LINE_SEARCH_WIDTH)
    size = np.trace(more)
    return (_line_search if by_line else _gradient_ascent)(more / size, less / size)


def _gap(more: np.ndarray, less: np.ndarray, w: np.ndarray) -> float:
    return float(np.sqrt(max(w @ more @ w, 0)) - np.sqrt(max(w @ less @ w, 0)))


def _top_eigenpair(matrix: np.ndarray) -> tuple[float, np.ndarray]:
    # LAPACK's drivers for a subset can return nothing when the top eigenvalues tie.
    values, vectors = np.linalg.eigh(matrix)
    return values[-1], vectors[:, -1]


def _line_search(more: np.ndarray, less: np.ndarray) -> np.ndarray:
    """Try the top eigenvector of ``gamma more - less`` on a grid of gamma, then halve the most promising interval.

    The squared distance is the largest (1 - gamma) / gamma times that eigenvalue. The eigenvalue is convex in
    gamma, so its chord bounds what an interval can hold, and the search ends at the global maximum.
    """
    eigenvalues: dict[float, float] = {}
    slices: list[tuple[float, np.ndarray]] = []
    pending, best = _GRID.tolist(), 0.0
    while len(slices) < _MOST_EIGENVECTORS:
        for logit in pending:
            eigenvalues[logit], w = _top_eigenpair(more / (1 + np.exp(-logit)) - less)
            slices.append((_gap(more, less, w), w))
            best = max(best, slices[-1][0])
        logits, values = np.array(sorted(eigenvalues.items())).T
        bounds = _chord_bounds(1 / (1 + np.exp(-logits)), values)
        at = int(np.argmax(bounds))
        if bounds[at] <= best**2 * (1 + _TOLERANCE):
            break
        pending = [(logits[at] + logits[at + 1]) / 2]
    return max(slices, key=lambda found: found[0])[1]


def _chord_bounds(gammas: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each interval, the largest (1 - gamma) / gamma times the chord; 0 if it is too narrow to halve."""
    widths = np.diff(gammas)
    slopes = np.maximum(np.diff(values), 1e-200) / np.maximum(widths, 1e-200)
    peaks = np.sqrt(np.maximum(gammas[:-1] - values[:-1] / slopes, 0)).clip(gammas[:-1], gammas[1:])
    bounds = (1 - peaks) / peaks * (values[:-1] + slopes * (peaks - gammas[:-1]))
    return np.where(widths > 1e-14 * gammas[1:], bounds, 0)


def _gradient_ascent(more: np.ndarray, less: np.ndarray) -> np.ndarray:
    """Climb from the best of several starts. No eigendecomposition is needed, which suits high dimension.

    The best w is the top generalised eigenvector of ``more`` and ``less + ridge`` for some ridge, so a rough
    one is tried for each power of ten.
    """
    noise = np.random.default_rng(0).normal(size=len(more))
    starts: list[tuple[float, np.ndarray]] = []
    for ridge in 0.1 ** np.arange(1, 17):
        factor = _factor(less, ridge)
        w = _unwhiten(factor, _lanczos(partial(_whitened_product, more, factor), noise))
        w /= np.linalg.norm(w)
        starts.append((_gap(more, less, w), w))
        distance, w = max(starts, key=lambda start: start[0])
        if distance > 10 * np.sqrt(ridge):
            break
    for _ in range(4 if distance > 0 else 0):
        higher = _climb(more, less, w, distance)
        gain = _gap(more, less, higher) - distance
        if gain > 0:
            distance, w = distance + gain, higher
        if gain < 1e-4 * distance:
            break
    return w


def _climb(more: np.ndarray, less: np.ndarray, start: np.ndarray, distance: float) -> np.ndarray:
    """L-BFGS on smoothed square roots, in coordinates that even out the curvature at the start."""
    from scipy.optimize import minimize

    floor = (_SMOOTHING * distance) ** 2
    factor = _factor(less, distance * np.sqrt(max(start @ less @ start, 0) + floor))

    def loss(u: np.ndarray) -> tuple[float, np.ndarray]:
        w = _unwhiten(factor, u)
        length = np.linalg.norm(w)
        w /= length
        products = more @ w + floor * w, less @ w + floor * w
        roots = [np.sqrt(max(w @ product, floor)) for product in products]
        gradient = (products[0] / roots[0] - products[1] / roots[1] - (roots[0] - roots[1]) * w) / length
        return (roots[1] - roots[0]) / distance, _whiten(factor, -gradient / distance)

    u = factor.T @ start
    limits = {"maxiter": 100, "ftol": 1e-10, "gtol": 1e-7}
    w = _unwhiten(factor, minimize(loss, u / np.linalg.norm(u), jac=True, method="L-BFGS-B", options=limits).x)
    return w / np.linalg.norm(w)


def _factor(less: np.ndarray, ridge: float) -> np.ndarray:
    """The Cholesky factor of ``less + ridge``, with a little more on the diagonal to outweigh rounding."""
    padded = less.copy()
    np.fill_diagonal(padded, less.diagonal() * (1 + 1e-12) + ridge)
    return linalg.cholesky(padded.T, lower=True, overwrite_a=True, check_finite=False)


_whiten = partial(linalg.solve_triangular, lower=True, check_finite=False)
_unwhiten = partial(_whiten, trans="T")


def _whitened_product(more: np.ndarray, factor: np.ndarray, u: np.ndarray) -> np.ndarray:
    return _whiten(factor, more @ _unwhiten(factor, u))


def _lanczos(multiply: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """A rough top eigenvector. ARPACK would insist on convergence, and restarts from a random state of its own."""
    basis, images = [start / np.linalg.norm(start)], []
    while True:
        images.append(multiply(basis[-1]))
        known, fresh = np.array(basis), images[-1]
        for _ in range(2):
            fresh = fresh - (known @ fresh) @ known
        if len(basis) == _LANCZOS_STEPS or np.linalg.norm(fresh) <= 1e-10 * np.linalg.norm(images[-1]):
            return _top_eigenpair(known @ np.transpose(images))[1] @ known
        basis.append(fresh / np.linalg.norm(fresh))
