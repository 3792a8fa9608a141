"""Generated tables with weather, a weekly rhythm, and windows of many sizes."""

import numpy as np
import pandas as pd

from mlw_plugins import Detector

CITIES = ["Leeds", "York", "Bath", "Hull", "Derby", "St Ives"]


def window(rng, number, size=None):
    size = size or int(rng.integers(300, 900))
    is_weekend, weather = number % 7 >= 5, rng.normal()
    city = rng.choice(CITIES, size, p=rng.dirichlet(200 * np.array([6, 4, 3, 3, 2, 2]) / 20))
    distance = rng.gamma(3, 4 + is_weekend, size).round(1)
    return pd.DataFrame(
        {
            "order": np.arange(size) + 10_000 * number,
            "city": city,
            "channel": rng.choice(
                ["app", "web", "phone"], size, p=[0.7, 0.25, 0.05] if is_weekend else [0.5, 0.3, 0.2]
            ),
            "distance": distance,
            "fare": (3 + 2 * distance + rng.gamma(2, 1, size)).round(2),
            "delay": np.where(rng.random(size) < 0.03, np.nan, rng.normal(4 * weather, 8, size).round()),
        }
    )


def windows(seed, count, size=None):
    rng = np.random.default_rng(seed)
    return [window(rng, number, size) for number in range(count)]


def dated(tables):
    days = pd.date_range("2024-01-01", periods=len(tables))
    return pd.concat([rows.assign(day=day) for day, rows in zip(days, tables, strict=True)], ignore_index=True)


def detector_of(tables, **options):
    """From the first seven, and then one at a time."""
    detector = Detector(dated(tables[:7]), usual_variation="day", **{"alpha": 0.01} | options)
    for rows in tables[7:]:
        detector.add_window(rows)
    return detector


def every(rows, step):
    return np.arange(len(rows)) % step == 0


# Each fault, with the columns of which one must be named first.
FAULTS = {
    "cents in one channel": (lambda r: r.assign(fare=r["fare"].mask(r["channel"] == "web", 100 * r["fare"])), ["fare"]),
    "a sentinel": (lambda r: r.assign(delay=r["delay"].mask(every(r, 16), -999)), ["delay"]),
    "gaps": (lambda r: r.assign(city=r["city"].mask(every(r, 10))), ["city"]),
    "capitals": (lambda r: r.assign(city=r["city"].mask(r["channel"] == "web", r["city"].str.upper())), ["city"]),
    "rounding": (lambda r: r.assign(fare=r["fare"].round()), ["fare"]),
    "a lost city": (lambda r: r[r["city"] != "York"], ["city"]),
    "a shuffled column": (lambda r: r.assign(fare=r["fare"].to_numpy()[::-1]), ["fare", "distance"]),
    "a double load": (lambda r: pd.concat([r, r]), []),
    "a double load with new ids": (lambda r: pd.concat([r, r.assign(order=r["order"] + 5000)]), []),
}
