"""Write orders.csv: a shop's last ten weeks, in which a day is lost and, lately, the app's amounts are in cents."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
today = pd.Timestamp.now("UTC").tz_localize(None).normalize()
days = pd.date_range(end=today - pd.Timedelta(days=1), periods=70)


def orders_of(day):
    n = rng.poisson(200)
    mood = rng.normal(1, 0.03)  # No two days are quite alike.
    channel = rng.choice(["web", "app", "phone"], n, p=[0.55, 0.35, 0.1])
    items = 1 + rng.poisson(1.5 * mood, n)
    amount = (items * rng.gamma(8, 2.5 * mood, n)).round(2)
    if day >= days[-3]:
        amount = np.where(channel == "app", (100 * amount).round(), amount)
    minutes = rng.normal(35 * mood, 6, n).round()
    return pd.DataFrame({"day": day, "channel": channel, "items": items, "amount": amount, "minutes": minutes})


pd.concat(orders_of(day) for day in days.delete(-12)).to_csv("orders.csv", index=False)
print("Wrote orders.csv.")
