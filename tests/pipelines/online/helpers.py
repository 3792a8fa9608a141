"""Data for the online tests, and slow statistics that share no code with the package."""

import numpy as np
import pandas as pd
from scipy import stats

QUICK = {"ert": 200, "window_size": 10, "n_runs": 200}
ANYTIME = {"alpha": 0.01}


def gaussian(seed, n_rows, width=4):
    return np.random.default_rng(seed).normal(size=(n_rows, width))


def orders(seed, n_rows):
    """A table with a skewed number, a gappy number, a category, a flag and an id."""
    rng = np.random.default_rng(seed)
    columns = {
        "price": rng.lognormal(3, 0.6, n_rows),
        "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(40, 10, n_rows)),
        "city": rng.choice(["Oslo", "Lima", "Pune", "Kobe"], n_rows, p=[0.5, 0.3, 0.15, 0.05]),
        "member": rng.random(n_rows) < 0.4,
        "order_id": [f"order-{seed}-{at}" for at in range(n_rows)],
    }
    return pd.DataFrame(columns, index=[f"label-{seed}-{at}" for at in range(n_rows)])


def broken_orders(seed, n_sound, n_broken):
    """Prices are in cents after the first ``n_sound`` rows."""
    rows = orders(seed, n_sound + n_broken)
    return rows.assign(price=rows["price"] * np.repeat([1, 100], [n_sound, n_broken]))


def statistics(detector, rows):
    return [detector.update(row).statistic for row in rows]


def answers(results):
    """Everything but the explanations, which take long to compare."""
    names = "is_drift", "time", "statistic", "threshold", "e_value", "onset", "explained_rows", "features"
    return [[*(getattr(r, name) for name in names), r.landmark and r.landmark.to_dict()] for r in results]


def first_alarm(detector, rows):
    return next((result for result in map(detector.update, rows) if result.is_drift), None)


def naive_parts(reference, window, landmarks, sigma):
    """Of plain arrays: the largest standardised local mean, and the distance between means in the landmarks' span."""

    def kernel(rows, width):
        return np.exp(-((rows[:, None] - landmarks[None]) ** 2).sum(axis=2) / (2 * width**2))

    def local(rows):
        return np.hstack([kernel(rows, sigma), kernel(rows, sigma / 2), kernel(rows, sigma / 4), rows])

    n, size = len(reference), len(window)
    largest = 0.0
    for old, new in zip(local(reference).T, local(window).T, strict=True):
        old, new = (np.clip((values - old.mean()) / old.std(), -4, 4) for values in (old, new))
        margin = (abs(np.mean((old - old.mean()) ** 3)) + 4**3 / n) / (old.var() + 4**2 / n)
        largest = max(largest, size * abs(new.mean() - old.mean()) / (np.sqrt(size * old.var()) + margin))

    # Kernel PCA of the landmarks, with each axis divided by the landmarks' own spread along it, and a ridge.
    eigenvalues, vectors = np.linalg.eigh(gram := kernel(landmarks, sigma))
    axes = (vectors / np.sqrt(abs(eigenvalues)))[:, eigenvalues > 1e-6 * eigenvalues.max()]
    variances = (gram @ axes).var(axis=0)
    old, new = (
        kernel(rows, sigma) @ axes / np.sqrt(variances + 0.005 * variances.sum()) for rows in (reference, window)
    )
    old, new = (np.clip((values - old.mean(axis=0)) / old.std(axis=0).max(), -4, 4) for values in (old, new))
    return largest, np.sqrt(size * ((new.mean(axis=0) - old.mean(axis=0)) ** 2).sum() / old.var(axis=0).sum())


def naive_e_values(stream, held_out, variances, n_kernel, draws):
    """The e-value after each row of features, with every earlier row kept and every rank counted afresh."""
    n_local, edges = stream.shape[1] - len(variances), np.linspace(0, 1, 257)
    z = stats.norm.ppf(edges)

    def top(size, share):
        return np.where(edges[:-1] >= 1 - size, share / size, (1 - share) / (1 - size))

    upward = [256 * np.diff(stats.norm(shift).cdf(z)) for shift in (0.15, 0.35, 0.8, 1.8)]
    upward += [top(1 / 256, 0.04), top(1 / 32, 0.25), top(1 / 8, 0.02)]
    spreads = [256 * np.diff(stats.norm(0, scale).cdf(z)) for scale in (1.5, 1 / 1.5)]
    bets = np.array([*upward, *(bet[::-1] for bet in upward), *spreads]).T

    def binned(values):
        return np.clip(np.floor(values / 256 + 16.5), 0, 31)

    def unspent(time):
        return np.log(300) / np.log(time + 300)

    def fixed(k):
        return lambda rows: binned(rows[:, k])

    def learnt(rows):
        total = rows[:, n_local:].sum(axis=0)
        weights = np.rint(2047 * total / max(1, abs(total).max()))
        return lambda rows: binned(1024 * rows[:, n_local:] @ weights / np.sqrt(1 + variances @ weights**2))

    stream, held_out, e_values = stream.astype(float), held_out.astype(float), []
    shares = [0.25 / (n_kernel if k < n_kernel else n_local - n_kernel) for k in range(n_local)]
    games = [
        {"score": fixed(k), "seen": list(fixed(k)(held_out)), "wealth": np.zeros(16), "share": share, "end": np.inf}
        for k, share in enumerate(shares)
    ]
    for time, (row, draw) in enumerate(zip(stream, draws, strict=True), start=1):
        games = [game for game in games if time <= game["end"]]
        scores = [game["score"](row[None])[0] for game in games]
        for game, score in zip(games, scores, strict=True):
            seen = np.array([*game["seen"], score])
            rank = ((seen < score).sum() + draw * (seen == score).sum()) / len(seen)
            stake = game["share"] * np.log(300) / ((time + 300) * np.log(time + 300) ** 2) / 16
            game["wealth"] = (game["wealth"] + stake) * bets[int(256 * rank)]
        e_values.append(max(game["wealth"].sum() for game in games))
        for game, score in zip(games, scores, strict=True):
            game["seen"].append(score)
        for size in (size for size in (16, 64, 256) if time % (size // 2) == 0):
            score, stake = learnt(stream[max(0, time - size) : time]), (unspent(time - size // 2) - unspent(time)) / 6
            start = {"seen": list(score(held_out)), "wealth": np.full(16, stake / 16), "end": time + 4 * size}
            games.append({"score": score, "share": 0, **start})
    return e_values


def splitmix_draws(key, count):
    """Uniform numbers from Steele, Lea and Flood's SplitMix64."""
    for time in range(1, count + 1):
        bits = (key + time * 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield ((bits ^ bits >> 31) >> 11) / 2**53
