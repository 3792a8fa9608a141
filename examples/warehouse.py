"""Write warehouse.duckdb: a shop's tables over six weeks up to yesterday, with a fault at the end.

    python examples/warehouse.py
    mlw-drift init duckdb:///warehouse.duckdb --output warehouse.toml
    mlw-drift run warehouse.toml

For two days the app has sent payments in cents.
"""

import duckdb
import numpy as np
import pandas as pd

rng, today = np.random.default_rng(0), pd.Timestamp.now("UTC").tz_localize(None).normalize()


def events(per_day: int) -> pd.DataFrame:
    days = pd.date_range(today - pd.Timedelta(weeks=6), today - pd.Timedelta(days=1))
    times = days.repeat(rng.poisson(per_day, len(days)))
    times += pd.to_timedelta(rng.integers(86_400, size=len(times)), "s")
    channel = rng.choice(["web", "app", "phone"], len(times), p=[0.5, 0.4, 0.1])
    return pd.DataFrame({"created_at": times.sort_values(), "channel": channel})


def main() -> None:
    orders, payments, visits, searches = events(400), events(350), events(900), events(600)
    orders = orders.assign(items=1 + rng.poisson(1.5, len(orders)), country=rng.choice(["GB", "IE", "FR"], len(orders)))
    payments["amount"] = rng.lognormal(3.5, 0.5, len(payments)).round(2)
    payments.loc[
        (payments["channel"] == "app") & (payments["created_at"] >= today - pd.Timedelta(days=2)), "amount"
    ] *= 100
    visits["seconds"] = rng.exponential(90, len(visits)).round()
    searches["results"] = rng.poisson(12, len(searches))
    countries = pd.DataFrame({"code": ["GB", "IE", "FR"], "currency": ["GBP", "EUR", "EUR"]})
    tables = {"orders": orders, "payments": payments, "visits": visits, "searches": searches, "countries": countries}
    with duckdb.connect("warehouse.duckdb") as connection:
        for name, rows in tables.items():
            connection.register("given", rows)
            connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")
    print(f"Wrote warehouse.duckdb, with {', '.join(tables)}.")


if __name__ == "__main__":
    main()
