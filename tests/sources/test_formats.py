"""Every format gives the same rows, in Python and through both commands, or is refused by name."""

import bz2
import gzip
import io
import json
import lzma
import os
import zipfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mlw_cli import main
from mlw_plugins import InputError, detect, open_file
from mlw_plugins.sources.base import as_raw

RNG = np.random.default_rng(0)
REFERENCE = pd.DataFrame(
    {"x": RNG.normal(size=60).round(4), "n": RNG.integers(0, 9, 60), "city": ["Lima", "Öland"] * 30}
)
ROWS = REFERENCE.assign(x=(REFERENCE["x"] + 5 * (REFERENCE.index >= 30)).round(4))
QUICK = ["--method", "mmd", "--jobs", "1", "--json", "-"]


def whole(path, **options):
    source = open_file(path, **options)
    return source.take(np.arange(source.n_rows))


def csv(rows):
    return rows.to_csv(index=False).encode()


def lines(rows):
    return rows.to_json(orient="records", lines=True).encode()


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def excel(rows, **options):
    pytest.importorskip("python_calamine")
    return saved(lambda file: rows.to_excel(file, index=False, engine="openpyxl", **options))


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def stream(rows):
    with pa.ipc.new_stream(buffer := io.BytesIO(), (table := pa.table(rows)).schema) as writer:
        writer.write(table)
    return buffer.getvalue()


def with_views(rows):
    return pa.table(rows.to_dict("list") | {"city": pa.array(rows["city"].tolist(), pa.string_view())})


def parts(write, suffix):
    extra = {"_SUCCESS": b"", ".part-0.crc": b"\0\1", "_temporary/0": b"\0", f"part-2{suffix}": b""}
    return lambda rows: extra | {f"part-0{suffix}": write(rows[:25]), f"part-1{suffix}": write(rows[25:])}


def store(path, content):
    for name, part in content.items() if isinstance(content, dict) else [("", content)]:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(part)
    return path


FORMATS = {
    **dict.fromkeys(["rows.data", "rows.test", "rows.txt", "rows.dat", "rows"], csv),
    "rows.tsv": lambda rows: csv(rows).replace(b",", b"\t"),
    "rows.csv.bz2": lambda rows: bz2.compress(csv(rows)),
    "rows.csv.xz": lambda rows: lzma.compress(csv(rows)),
    "rows.csv.zst": lambda rows: pa.compress(csv(rows), "zstd", asbytes=True),
    "rows.csv.lz4": lambda rows: pa.compress(csv(rows), "lz4", asbytes=True),
    "rows.csv.zip": lambda rows: zipped({"rows.csv": csv(rows), "__MACOSX/._rows.csv": b"\0"}),
    "rows.zip": lambda rows: zipped({"out/rows.jsonl": lines(rows)}),
    **dict.fromkeys(["rows.jsonl", "rows.ndjson", "lines.json", "lines"], lines),
    "rows.jsonl.gz": lambda rows: gzip.compress(lines(rows)),
    **{
        f"{orient}.json": lambda rows, orient=orient: rows.to_json(orient=orient, indent=1).encode()
        for orient in ("records", "columns", "index", "split")
    },
    "array.jsonl": lambda rows: rows.to_json(orient="records").encode(),
    "table.json": lambda rows: rows.to_json(orient="table", index=False).encode(),
    "lists.json": lambda rows: json.dumps(rows.to_dict("list")).encode(),
    "answer.json": lambda rows: json.dumps({"ok": True, "items": rows.to_dict("records")}).encode(),
    "rows.xlsx": excel,
    "offset.xlsx": lambda rows: excel(rows, startrow=2, startcol=2),
    "rows.feather": lambda rows: saved(rows.to_feather),
    "rows.arrows": stream,
    "views.arrow": lambda rows: stream(with_views(rows)),
    "views.parquet": lambda rows: saved(lambda file: pq.write_table(with_views(rows), file)),
    "rows.parquet.gzip": lambda rows: rows.to_parquet(compression="gzip"),
    "rows.snappy.parquet": lambda rows: rows.to_parquet(),
    "rows.parquet.gz": lambda rows: gzip.compress(rows.to_parquet()),
    "csv_parts": parts(lambda rows: gzip.compress(csv(rows)), ".csv.gz"),
    "json_parts": parts(lines, ".json"),
    "parquet_parts": parts(lambda rows: rows.to_parquet(index=False), ""),
    "category_and_text": lambda rows: {
        "0.parquet": rows[:25].astype({"city": "category"}).to_parquet(index=False),
        "1.parquet": rows[25:].to_parquet(index=False),
    },
    "first_part_indexed": lambda rows: {
        "0.parquet": rows[:25].to_parquet(index=True),
        "1.parquet": rows[25:].to_parquet(),
    },
    "last_part_indexed": lambda rows: {
        "0.parquet": rows[:25].to_parquet(),
        "1.parquet": rows[25:].to_parquet(index=True),
    },
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("reference.csv").write_bytes(csv(REFERENCE))

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([*map(str, arguments), *QUICK])
        out, err = capsys.readouterr()
        return ending.value.code, json.loads(out) if out else err

    return run


def both(run, path, *flags):
    return run("compare", "reference.csv", path, *flags), run("monitor", path, "--window", "30", *flags)


@pytest.fixture(scope="module")
def clean():
    return []


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_the_rows_and_the_commands_answers(run, clean, name):
    path = store(Path(name), FORMATS[name](ROWS))
    assert whole(path).to_dict() == ROWS.to_dict()
    clean[:] = clean or both(run, store(Path("clean.csv"), csv(ROWS)))
    assert [status for status, _ in clean] == [1, 1]
    assert list(both(run, path)) == clean


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs pipes with names")
@pytest.mark.parametrize("name", ["rows.txt", "rows.jsonl.gz", "rows.snappy.parquet"])
def test_a_pipe(name):
    outlet, inlet = os.pipe()
    with open(inlet, "wb") as pipe:
        pipe.write(FORMATS[name](ROWS))
    with open(outlet):
        assert whole(f"/dev/fd/{outlet}").to_dict() == ROWS.to_dict()


PART = ROWS.to_parquet()
REFUSED = {
    "delta": ({"0.parquet": PART, "_delta_log/0.json": b"{}"}, "its log"),
    "hudi": ({"0.parquet": PART, ".hoodie/hoodie.properties": b"a=b"}, "a Hudi table"),
    "iceberg": ({"data/0.parquet": PART, "metadata/v1.metadata.json": b"{}"}, "its log"),
    "lake": ({"sales/0.parquet": PART, "sales/_delta_log/0.json": b"{}"}, "a Delta table"),
    "mixed": ({"0.csv": csv(ROWS), "1.parquet": PART}, "holds CSV (0.csv) and Parquet (1.parquet)"),
    "two_tables": ({"0.csv": csv(ROWS), "1.csv": csv(ROWS[["x", "n"]])}, "has the column 'city'"),
    "lines.csv": (lines(ROWS), "holds JSON, not CSV"),
    "records.txt": (FORMATS["records.json"](ROWS), "holds JSON, not CSV"),
    "parquet.csv": (PART, "holds Parquet, not CSV"),
    "binary.csv": (b"Obj\1\4\x16avro.schema\0,\n" * 9, "unknown format"),
    "noise.bin": (RNG.bytes(500), "format is unknown"),
    "page.csv": (b"<!DOCTYPE html>\n<p>Sign in, please</p>\n", "HTML"),
    "rows.yaml.gz": (gzip.compress(b"a: 1\nb: 2\n"), "is a .yaml file"),
    "settings.conf": (b"[main]\nlevel=1\nname=x\n", "unknown format"),
    "two.zip": (zipped({"a.csv": csv(ROWS), "b.csv": csv(ROWS)}), "zip archive of 2 files"),
    "cut.jsonl": (lines(ROWS)[:-9], "line 60"),
    "either_way.json": (b'{"a": {"c": 1}, "b": {"c": 2}}', "not plainly a table"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_by_name(run, name):
    content, cause = REFUSED[name]
    path = store(Path(name), content)
    with pytest.raises(InputError) as refusal:
        open_file(path, header=False if name == "lines.csv" else None)
    assert cause in str(refusal.value)
    assert [(status, cause in message) for status, message in both(run, path)] == [(2, True)] * 2


def test_parts_whose_numbers_or_folders_would_merge(tmp_path):
    numbers = {"0": pa.array([-1]), "1": pa.array([2**64 - 1], pa.uint64())}
    content = {
        f"k={'007' if at == '0' else 7}/{at}.parquet": pa.table({"n": own}).to_pandas().to_parquet()
        for at, own in numbers.items()
    }
    assert whole(store(tmp_path, content)).astype(str).to_dict("list") == {
        "n": ["-1", str(2**64 - 1)],
        "k": ["007", "7"],
    }


def test_a_partition_of_a_delta_table_is_refused_too(tmp_path):
    with pytest.raises(InputError, match="a Delta table"):
        open_file(store(tmp_path, {"day=1/0.parquet": PART, "_delta_log/0.json": b"{}"}) / "day=1")


@pytest.mark.parametrize("name", ["rows.txt", "rows.jsonl", "rows.xlsx", "csv_parts"])
def test_hex_ids_stay_text(run, name):
    ids = ["4e3000000000a1f7", "0x1F", *(RNG.bytes(8).hex() for _ in range(58))]
    path = store(Path(name), FORMATS[name](ROWS[["n"]].assign(id=ids)))
    for options in ({}, {"decimal": ",", "thousands": "."}, {"date_format": "%d/%m/%Y"}):
        assert whole(path, **options)["id"].tolist() == ids
    assert [run("compare", path, path)[0], run("monitor", path, "--window", "30")[0]] == [0, 0]


@pytest.mark.parametrize("name", ["rows.txt", "rows.jsonl", "rows.arrows", "rows.snappy.parquet", "csv_parts"])
@pytest.mark.parametrize("first", [2**62, -(2**62)])
def test_long_codes_are_exact_beside_gaps(tmp_path, name, first):
    codes = [None if at == 40 else first + at for at in range(60)]
    rows = ROWS.assign(code=pd.Series(codes, dtype=object))
    read = whole(store(tmp_path / name, FORMATS[name](rows)))["code"]
    assert read.astype(object).where(read.notna(), None).tolist() == codes


def test_numbers_beyond_64_bits_keep_their_digits(tmp_path):
    for name, content in {"a.csv": f"n\n1\n{10**400}\n", "a.jsonl": f'{{"n": 1}}\n{{"n": {10**400}}}'}.items():
        assert whole(store(tmp_path / name, content.encode()))["n"].tolist() == ["1", str(10**400)]


def test_the_year_9999(run):
    days = [datetime(2024, 1, 31)] * 59 + [datetime(9999, 12, 31)]
    table = pa.table(ROWS).append_column("until", pa.array(days))
    pq.write_table(table, "spark.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    store(Path("a.csv"), csv(ROWS.assign(until=[f"{day:%d/%m/%Y}" for day in days])))
    store(Path("a.arrow"), stream(table))
    store(Path("spark.parquet.gz"), gzip.compress(Path("spark.parquet").read_bytes()))
    for name in ("spark.parquet", "spark.parquet.gz", "a.csv", "a.arrow"):
        assert whole(name, date_format="%d/%m/%Y")["until"].tolist() == days
        assert run("compare", name, name, "--date-format", "%d/%m/%Y")[0] == 0
        assert run("monitor", name, "--window", "30", "--date-format", "%d/%m/%Y")[0] == 1


def test_json_keeps_its_types_and_spreads_objects(tmp_path):
    first, second = b'{"a": 1.5, "b": "NA", "c": {"d": 1}}\n{"a": "ERR", "b": "007"}\n', b'{"a": 2, "e": true}\n'
    rows = whole(store(tmp_path, {"0.json": first, "1.json": second})).astype(object)
    expected = {"a": ["1.5", "ERR", "2"], "b": ["NA", "007", None], "c.d": [1, None, None], "e": [None, None, True]}
    assert rows.where(rows.notna(), None).to_dict("list") == expected


def test_sheets(run):
    pytest.importorskip("python_calamine")
    for name, first in {"two.xlsx": REFERENCE, "notes.xlsx": pd.DataFrame({"about": ["made in May"]})}.items():
        with pd.ExcelWriter(name) as book:
            first.to_excel(book, sheet_name="May", index=False)
            ROWS.to_excel(book, sheet_name="June", index=False)
    assert whole("notes.xlsx", decimal=",").to_dict() == ROWS.to_dict()
    assert "--sheet May" in run("compare", "two.xlsx", "two.xlsx")[1]
    assert "has the sheets 'May', 'June'" in run("monitor", "two.xlsx", "--window", "30", "--sheet", "July")[1]
    assert run("compare", "two.xlsx", "two.xlsx", "--sheet", "May", "--sheet", "June")[0] == 1


@pytest.mark.parametrize("write", [csv, lines, pd.DataFrame.to_parquet])
def test_folder_names_give_columns(tmp_path, write):
    names = "year=2024/city=S%C3%A3o/0", "year=2025/city=__HIVE_DEFAULT_PARTITION__/0"
    rows = whole(store(tmp_path, dict.fromkeys(names, write(ROWS[["x", "n"]][:2]))))
    assert rows["year"].tolist() == [2024, 2024, 2025, 2025]
    assert (rows["city"][:2].tolist(), rows["city"].count()) == (["São"] * 2, 2)


def test_parts_that_differ_in_time_zone_or_in_number_against_text(run):
    times = pd.date_range("2024-01-01", periods=60, freq="48min", tz="UTC")
    zones = {"0.parquet": times[:30].tz_convert("Asia/Tokyo"), "1.parquet": times[30:].tz_convert("America/Lima")}
    halves = ROWS[:30].astype({"n": "Int64"}), ROWS[30:].assign(n="error")
    path = store(
        Path("rows"), {k: half.assign(t=t).to_parquet() for half, (k, t) in zip(halves, zones.items(), strict=True)}
    )
    assert whole(path)["t"].tolist() == list(times)
    assert whole(path)["n"].tolist() == [*map(str, ROWS["n"][:30]), *["error"] * 30]
    assert run("monitor", path, "--window", "day", "--time", "t")[0] == 1
    assert run("compare", path, path)[0] == 0


def test_what_polars_writes(run):
    polars = pytest.importorskip("polars")
    table = polars.DataFrame(ROWS.to_dict("list")).with_columns(
        day=date(2024, 1, 31), kind=polars.lit("a", polars.Categorical)
    )
    table.write_parquet("rows", partition_by=["day", "city"])
    table.write_ipc("rows.arrow")
    assert whole("rows").to_dict("list") == table.sort("city", descending=True, maintain_order=True).to_dict(
        as_series=False
    )
    assert whole("rows.arrow").to_dict("list") == table.to_dict(as_series=False)
    assert run("compare", "rows", "rows.arrow")[0] == 0
    assert run("monitor", "rows", "--window", "30")[0] == 1


def answer(rows):
    return detect(REFERENCE, rows, method="mmd", n_jobs=1).to_dict()


def test_string_views_in_memory():
    views = with_views(ROWS).to_pandas(types_mapper=pd.ArrowDtype)
    assert answer(views) == answer(with_views(ROWS)) == answer(ROWS)
    assert views["city"].dtype == pd.ArrowDtype(pa.string_view())


def test_polars_128_bit_integers(tmp_path):
    polars = pytest.importorskip("polars")
    polars.DataFrame({"n": [1]}, {"n": polars.Int128}).write_parquet(tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=r"more than 64 bits.* commoner types"):
        open_file(tmp_path / "rows.parquet")
    assert answer(polars.DataFrame(ROWS.to_dict("list"), schema_overrides={"n": polars.Int128})) == answer(ROWS)
    assert as_raw(polars.Series([2**100, 1], dtype=polars.Int128), "").tolist() == [str(2**100), "1"]
    assert as_raw(polars.Series([2**62 + 1, None], dtype=polars.Int128), "")[0] == 2**62 + 1


@pytest.mark.parametrize("form", [list, np.array, np.ma.array])
def test_a_number_beyond_any_float_counts_as_infinite(form):
    def result(cell):
        return detect(ROWS[["x"]].to_numpy(), form([[cell], *ROWS[["x"]].to_numpy().tolist()]), method="mmd", n_jobs=1)

    huge, infinite = result(10**400), result(np.inf)
    assert (huge.statistic, huge.p_value, huge.warnings) == (infinite.statistic, infinite.p_value, infinite.warnings)


PIECES = [*',;\t|" \n\r.-+e019{}[]:\0\ufeffé', "NA", "Total", "true", "null", '""', "\n\n", "4e3000000000a", "9" * 30]
OPTIONS = [
    *[{}] * 4,
    *[{"header": False}, {"header": True}, {"skip_rows": 2}, {"separator": " "}, {"separator": "|"}],
    *[{"decimal": ","}, {"thousands": " "}, {"thousands": "."}, {"date_format": "%Y"}, {"encoding": "utf-16-le"}],
]


@pytest.mark.parametrize(
    "name",
    [
        "rows.txt",
        "lines",
        "columns.json",
        "split.json",
        "rows.csv.zip",
        "rows.xlsx",
        "rows.parquet.gzip",
        "rows.arrows",
    ],
)
def test_a_damaged_file_gives_rows_or_our_own_error(tmp_path, name):
    rng, original, n_read = np.random.default_rng(0), FORMATS[name](ROWS[:4]), 0
    for _ in range(200):
        content = bytearray(original)
        for at in rng.integers(len(content), size=rng.integers(1, 4)):
            piece = PIECES[rng.integers(len(PIECES))].encode()
            content[at : at + rng.choice([0, len(piece), len(piece), 12, 999])] = piece
        try:
            rows = whole(store(tmp_path / name, content), **OPTIONS[rng.integers(len(OPTIONS))])
        except InputError:
            continue
        assert isinstance(rows, pd.DataFrame)
        n_read += 1
    assert n_read > 0 or name not in ("rows.txt", "lines", "columns.json")  # Binary files seldom survive.


@pytest.mark.parametrize("name", ["bell\x07\x08", "\x01start", "width; cm"])
@pytest.mark.parametrize("n_rows", [1, 2, 30])
def test_an_odd_character_in_a_name_leaves_a_comma_file_readable(tmp_path, name, n_rows):
    table = pd.DataFrame({name: np.arange(n_rows) + 0.5, "level": "plain"})
    table.to_csv(tmp_path / "rows.csv", index=False)
    assert open_file(tmp_path / "rows.csv").take(np.arange(n_rows)).to_dict() == table.to_dict()
