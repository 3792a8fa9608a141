"""The likelihood that the rows around a centre are a topic which one sample lacks, or has less of."""

import numpy as np

_SMALLEST, _GROWTH = 8.0, 1.75
_PURITIES = ((0.95, 0.6), (0.6, 0.25), (0.25, 0.15))  # The surplus share of the nearest rows, and its prior weight.
_SIDES = (0.9, 0.1)  # Topics appear more often than they vanish.


def topic_log_ratios(inside: np.ndarray, current: np.ndarray, share: float) -> np.ndarray:
    """Log Bayes factors by centre, direction and labelling, from cumulative counts by centre and ring (and labelling).

    Under one hypothesis, the row of rank r around the centre is surplus with chance w = purity / (1 + (r / size)⁴).
    A surplus row is current, and any other is so with chance ``share``. So a current row multiplies the
    likelihood ratio by 1 + w (1 - share) / share, and a reference row by 1 - w. The ratios are averaged over sizes and
    purities. A topic has no sharp edge, so this loses far less to a stray row than the best ball does.
    """
    counts, n_sizes = np.diff(inside, axis=1, prepend=0), np.log(inside[0, -1] / 3 / _SMALLEST) / np.log(_GROWTH)
    sizes = _SMALLEST * _GROWTH ** np.arange(max(1, int(n_sizes) + 1))
    fading = 1 / (1 + np.square(np.square((inside - counts / 2)[:, None] / sizes[:, None])))
    chances = np.concatenate([purity * fading for purity, _ in _PURITIES], axis=1)
    priors = np.log(np.repeat([weight / len(sizes) for _, weight in _PURITIES], len(sizes)))
    # Counts less their expected values stay small, and so exact enough in float32.
    against, surplus = np.log1p(-chances), np.subtract(current, share * inside[..., None], dtype=np.float32)
    sides = []
    for sign, own, weight in zip((1, -1), (share, 1 - share), _SIDES, strict=True):
        gains = np.log1p(chances * ((1 - own) / own)) - against
        ratios = (-sign * np.diff(gains, axis=2, append=0)).astype(np.float32) @ surplus
        ratios += ((against + own * gains) @ counts[..., None] + priors[:, None] + np.log(weight)).astype(np.float32)
        sides.append(log_sum(ratios, axis=1))
    return np.stack(sides, axis=1)


def log_sum(logs: np.ndarray, axis: int) -> np.ndarray:
    """The log of the sum of the exponentials. Tiny terms are raised to a floor, as subnormal floats are slow."""
    largest = logs.max(axis=axis, keepdims=True)
    terms = logs - largest
    np.exp(np.maximum(terms, -60, out=terms), out=terms)
    return largest.squeeze(axis) + np.log(terms.sum(axis=axis), dtype=np.float64)
