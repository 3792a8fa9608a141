"""The rows behind the stored files. NumPy never changes the stream of ``RandomState``."""

import numpy as np
import pandas as pd


def table(seed, n_rows=300):
    rng = np.random.RandomState(seed)
    rows = pd.DataFrame(rng.normal(size=(n_rows, 5)).round(3), columns=list("abcde"))
    return rows.assign(
        id=[f"order-{seed}-{at:05d}" for at in range(n_rows)],
        city=rng.choice(["Lima", "Oslo", "Pune"], n_rows),
        price=np.where(rng.rand(n_rows) < 0.1, np.nan, rng.gamma(3, 10, n_rows).round(2)),
        paid=rng.rand(n_rows) < 0.7,
    )


def drifted(seed, n_rows=300):
    """A new city, which a rule describes, and a cluster that takes five columns to describe."""
    rows, fifth = table(seed, n_rows), n_rows // 5
    rows.loc[: fifth - 1, "city"] = "Graz"
    rows.loc[fifth : 2 * fifth - 1, list("abcde")] = rows[list("abcde")] * 0.25 + [0.9, -0.9, 0.9, -0.9, 0.9]
    return rows


def coded(seed, share_new=0.0, n_rows=900):
    """A column of 300 levels."""
    rng = np.random.RandomState(seed)
    codes = np.where(rng.rand(n_rows) < share_new, 300, rng.permutation(n_rows) % 300)
    return pd.DataFrame({"code": [f"c{code}" for code in codes], "x": rng.normal(size=n_rows).round(3)})


def array(seed, shift=0.0, n_rows=100):
    rows = np.random.RandomState(seed).normal(size=(n_rows, 6))
    rows[: n_rows // 3] += shift * np.array([1, -1, 1, -1, 1, -1])
    return rows


def stream():
    """Three days, the last of them drifted."""
    days = [table(10, 100), table(11, 100), drifted(12, 100)]
    return pd.concat(
        [rows.assign(day=pd.Timestamp(2024, 1, 1 + at)) for at, rows in enumerate(days)], ignore_index=True
    )


def later_rows():
    """With gaps where there were none, a level never seen, and values far out of range."""
    rows = drifted(3, 60)
    rows.loc[50:52, "city"], rows.loc[53:54, "city"] = "Kyiv", None
    rows.loc[55:56, "a"], rows.loc[57:58, "price"] = np.nan, 1e6
    return rows


def later_codes():
    return pd.DataFrame({"code": [*(f"c{code}" for code in range(0, 304, 4)), None], "x": np.linspace(-2, 2, 77)})


def orders(number, n_rows=60, fault=None):
    """One day of a shop, with a model's score. Each address is a cell that ``include_values=False`` must withhold."""
    rng = np.random.RandomState(2000 + number)
    score = rng.beta(0.3, 0.3, n_rows).round(3)
    rows = pd.DataFrame(
        {
            "day": day(number),
            "shop": rng.choice(["north", "south", "west"], n_rows),
            "amount": rng.normal(50, 8, n_rows).round(2),
            "minutes": rng.normal(30 + rng.normal(), 5, n_rows).round(1),
            "email": [f"private-{who}@example.org" for who in rng.randint(12, size=n_rows)],
            "score": score,
            "churned": (rng.rand(n_rows) < score).astype(int),
        }
    )
    faults = {
        None: rows,
        "cents": rows.assign(amount=rows.amount.where(rows.shop != "west", rows.amount * 100)),
        "slow": rows.assign(minutes=rows.minutes.where(rows.index % 2 == 0, rows.minutes + 40)),
        "renamed": rows.replace({"shop": {"south": "s'outh 2"}}),
        "stranger": rows.assign(email=rows.email.where(rows.index % 2 == 0, "private-new@example.org")),
        "harm": rows.assign(churned=1 - rows.churned),
        "lost": rows.drop(columns="minutes").assign(amount=rows.amount.where(rows.shop != "west", rows.amount * 100)),
        "few": rows[:3],
        "none": rows[:0],
    }
    return faults[fault]


def day(number):
    return f"{pd.Timestamp(2024, 1, 1) + pd.Timedelta(days=number):%Y-%m-%d}"


def days(n_days, faults=(), n_rows=60):
    """``faults`` are by the day's number."""
    return pd.concat([orders(at, n_rows, dict(faults).get(at)) for at in range(n_days)], ignore_index=True)


def plain_orders(number, n_rows=60, fault=None):
    return orders(number, n_rows, fault)[["shop", "amount", "minutes", "email"]]


def faulty_orders():
    return pd.concat([orders(99, 8, fault) for fault in ("cents", "slow", "renamed")], ignore_index=True)


def contexts(n_rows):
    return (np.arange(n_rows) % 3.0)[:, None]
