"""Replay a year of parcel deliveries into a timeline, Prometheus and MLflow.

The data is simulated. From September, one depot takes a growing number of heavy parcels.
Needs the plot, prometheus and mlflow extras. With --serve, the windows are then played to an endpoint.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

from mlw_exporters import MlflowExporter, PrometheusExporter, alert_rules, grafana_dashboard
from mlw_plugins import monitor


def deliveries(size: int = 4000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    days = np.sort(rng.uniform(0, 364, size))
    table = pd.DataFrame(
        {
            "sent": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D"),
            "depot": rng.choice(["north", "east", "south", "west"], size),
            "weight_kg": rng.lognormal(0.7, 0.6, size),
            "distance_km": rng.gamma(3, 6, size),
        }
    )
    heavy = rng.uniform(size=size) < np.interp(days, [243, 364], [0, 0.25])
    table.loc[heavy, "depot"] = "east"
    table.loc[heavy, "weight_kg"] = rng.normal(18, 2, heavy.sum())
    return table


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--serve", type=int, metavar="PORT", help="play the windows to 127.0.0.1:PORT/metrics")
    arguments.add_argument("--pause", type=float, default=5, help="the seconds for which each window is served")
    given = arguments.parse_args()
    Path("output").mkdir(exist_ok=True)
    os.chdir("output")  # MLflow keeps a database's artifacts in the working folder.
    prometheus = PrometheusExporter("deliveries")
    mlflow = MlflowExporter("sqlite:///mlflow.db", run_name="deliveries 2024")

    result = monitor(deliveries(), time="sent", window="2 weeks", reference=2)
    print(result.summary())
    result.plot().savefig("timeline.png", dpi=90)
    result.to_frame().to_csv("timeline.csv", index=False)

    prometheus.export(result)
    prometheus.write("drift.prom")
    Path("alerts.yml").write_text(alert_rules())
    Path("dashboard.json").write_text(grafana_dashboard())
    print(f"MLflow run {mlflow.export(result)}, the timeline and the Prometheus files are in output/.")

    if given.serve is not None:
        with PrometheusExporter("deliveries") as live:
            print(f"Serving on http://127.0.0.1:{live.serve(given.serve)}/metrics")
            for window in result.tested:
                live.export(window)
                print(window.label, window.status, flush=True)
                time.sleep(given.pause)


if __name__ == "__main__":
    main()
