"""Delta and Iceberg tables, whose folders also hold the rows that were deleted."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mlw_plugins import InputError, Job, detect, monitor, open_file
from mlw_plugins.sources.parts import Part
from tests.jobs.helpers import day, label, statuses, write_job


def arrow(rows):
    return pa.Table.from_pandas(rows.astype({"seen": "M8[us]"}), preserve_index=False).replace_schema_metadata()


class Delta:
    def __init__(self, folder, **settings):
        self.library, self.path, self.settings = pytest.importorskip("deltalake"), str(folder / "orders"), settings

    @property
    def table(self):
        return self.library.DeltaTable(self.path)

    def add(self, rows):
        self.library.write_deltalake(self.path, arrow(rows), mode="append", partition_by=["plan"], **self.settings)

    def compact(self):
        self.table.optimize.compact()


class Iceberg:
    def __init__(self, folder):
        catalogs = pytest.importorskip("pyiceberg.catalog.sql")
        self.settings = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": folder.as_uri()}
        catalog = catalogs.SqlCatalog("lake", **self.settings)
        catalog.create_namespace("shop")
        self.table = catalog.create_table("shop.orders", arrow(day(0)).schema)
        self.path = self.table.location().removeprefix("file://")

    def add(self, rows):
        self.table.append(arrow(rows))

    def compact(self):
        self.table.overwrite(self.table.scan().to_arrow())


@pytest.fixture(params=[Delta, Iceberg])
def lake(request, tmp_path):
    return request.param(tmp_path)


def amounts(source):
    return sorted(source.take(np.arange(source.n_rows))["amount"])


def test_only_the_latest_versions_rows_are_read(lake):
    rows = pd.concat([day(0), day(1), day(2, moved=0.5)])
    lake.add(rows)
    assert statuses(monitor(lake.path, time="seen", window="day")) == ["reference", "no drift", "drift"]
    lake.table.delete("amount > 100")
    kept = rows[rows["amount"] <= 100]
    assert amounts(open_file(lake.path)) == sorted(kept["amount"])
    result = detect(lake.table, kept, exclude=["seen"])
    assert (result.n_reference, result.is_drift) == (len(kept), False)
    with pytest.raises(InputError, match="Name the table's own folder"):
        open_file(f"{lake.path}/{'plan=plus' if isinstance(lake, Delta) else 'data'}")


def test_a_job_reads_only_the_files_that_the_log_has_gained(lake, tmp_path, monkeypatch):
    def run(n_days):
        with Job(write_job(tmp_path, f"path = '{lake.path}'", reference="windows = 1\nrolling = true")) as job:
            return statuses(job.run(label(n_days))), [window.number for window in job.renewed]

    for number in range(4):
        lake.add(day(number))
    run(4)
    opened, open_part = [], Part.open
    monkeypatch.setattr(Part, "open", lambda part: opened.append((own := open_part(part)).n_rows) or own)
    assert (run(4)[1], opened) == ([], [])
    lake.add(day(4, moved=0.5))
    assert run(5) == (["reference", *["no drift"] * 3, "drift"], [4])
    assert sum(opened) == 160  # The new day, and its reference.
    lake.compact()
    assert run(5)[1] == []


def test_a_delta_table_that_may_have_deletion_vectors(tmp_path):
    lake = Delta(tmp_path, configuration={"delta.enableDeletionVectors": "true"})
    lake.add(day(0))
    assert amounts(open_file(lake.path)) == sorted(day(0)["amount"])


def test_an_iceberg_table_by_its_name_in_a_catalogue(tmp_path, monkeypatch):
    (lake := Iceberg(tmp_path)).add(day(0))
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG.config", {"catalog": {"lake": lake.settings}})
    assert amounts(open_file("iceberg://lake/shop.orders")) == sorted(day(0)["amount"])
    with pytest.raises(InputError, match="cannot be read"):
        open_file("iceberg://lake/shop.others")
