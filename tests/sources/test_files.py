import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mlw_plugins import InputError, detect, open_file
from tests.encoding.cases import arrays

ROWS = pd.DataFrame(
    {
        "city": ["Lima", "São Paulo", "Oslo"] * 10,
        "amount": np.random.default_rng(0).normal(900, 900, 30).round(2),
        "units": np.arange(30) ** 2 * 7,
    }
)
CLEAN = ROWS.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def grouped(thousands, decimal):
    marks = str.maketrans({",": thousands, ".": decimal})
    numbers = {name: [f"{value:,}".translate(marks) for value in ROWS[name]] for name in ("amount", "units")}
    return ROWS.assign(**numbers).to_csv(index=False, sep=";")


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        source = open_file(tmp_path / name, **options)
        return source.take(np.arange(source.n_rows))

    return read


SAME = {
    "semicolons": ROWS.to_csv(index=False, sep=";"),
    "tabs": ROWS.to_csv(index=False, sep="\t"),
    "bars": ROWS.to_csv(index=False, sep="|"),
    "byte-order mark": "\ufeff" + ROWS.to_csv(index=False, quoting=1),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "leading spaces": CLEAN.replace(",", ", "),
    "empty rows": "\n,,\n" + CLEAN.replace("\nOslo", "\n\n  \n,,\nOslo") + ",,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "separator after the header": HEADER + ",\n" + BODY,
    "repeated header": CLEAN.replace("\nOslo", f"\n{HEADER}\nOslo", 1),
    "pandas index": ROWS.to_csv(),
    "spaces before quotes": ROWS.to_csv(index=False, quoting=1).replace(",", ", "),
    "two exports joined": "\ufeff" + CLEAN.replace("\nOslo", f"\n\ufeff{HEADER}\nOslo", 1),
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales,2024,\n,,\n" + CLEAN,
    "comments": "# Made on 1 May, by hand, in Lima, Peru\n# All rows\n" + CLEAN,
    "Excel's hint": "sep=;\n" + ROWS.to_csv(index=False, sep=";"),
    "group names": "place,sales,sales\n" + CLEAN,
    "notes below": CLEAN + "\nSource: the shop\n",
    "totals": CLEAN + f"Total,,{ROWS['units'].sum()}\n",
    "UTF-16": ROWS.to_csv(index=False, sep="\t").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decimal commas": ROWS.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": ROWS.to_csv(index=False, decimal=","),
    "thousands commas": grouped(",", "."),
    "thousands points": grouped(".", ","),
    "thousands spaces": grouped("\u202f", ","),
    "thousands apostrophes": grouped("'", "."),
    "plus signs": ROWS.assign(units=ROWS["units"].map("+{}".format)).to_csv(index=False),
}


@pytest.mark.parametrize("name", SAME)
def test_read_like_the_clean_file(read, name):
    assert_frame_equal(read(SAME[name]), ROWS)


NEEDS_AN_OPTION = {
    "cp1252": (CLEAN.encode("cp1252"), "encoding='cp1252'", {"encoding": "cp1252"}),
    "unmarked UTF-16": (CLEAN.encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}),
    "a full row above the header": ("place,sales,count\n" + CLEAN, "skip_rows=1", {"skip_rows": 1}),
}


@pytest.mark.parametrize("name", NEEDS_AN_OPTION)
def test_the_option_that_is_named_gives_the_clean_table(read, name):
    content, message, options = NEEDS_AN_OPTION[name]
    with pytest.raises(InputError, match=message):
        detect(ROWS, read(content))
    assert_frame_equal(read(content, **options), ROWS)


REFUSED = {
    "empty": ("", {}, "is empty"),
    "cut off": (CLEAN + "Lima,1", {}, "Line 32 .* has 2 fields"),
    "unquoted separator": (CLEAN + "Lima,1,5,7\n", {}, "Line 32 .* has 4 fields"),
    "unclosed quote": (CLEAN + 'Lima,1,"5\n', {}, "unclosed quote"),
    "unclosed quote above other rows": (CLEAN + 'Lima,1,"5\nOslo,2,6\n', {}, "line 32 never ends"),
    "totals": (CLEAN + "Total,9,9\n", {}, "Line 32 .* totals"),
    "units": (f"{HEADER}\n,EUR,pieces\n{BODY}", {}, "units"),
    "no header": (BODY, {}, "header=False"),
    "no header, only words": ("a,x\nb,y\na,y\nb,x\n", {}, "header=False"),
    "spaces": ("a b\n1 2\n3 4\n", {}, "separator=' '"),
    "ambiguous points": ("a;b\n1.234;x\n987;y\n", {}, "thousands='.'"),
    "points beside decimal commas": (grouped(".", ",").replace("São", "Sao"), {"decimal": ","}, "thousands='.'"),
    "wrong date order": ("d,n\n01/02/2024,1\n13/02/2024,2\n", {"date_format": "%m/%d/%Y"}, "fits only 1 of the 2"),
    "long separator": (CLEAN, {"separator": "::"}, "one ASCII character"),
    "equal marks": (CLEAN, {"decimal": ",", "thousands": ","}, "two different marks"),
    "unknown encoding": (CLEAN, {"encoding": "klingon"}, "encoding is 'klingon'"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_cause(read, name):
    content, options, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        read(content, **options)


@pytest.mark.parametrize(("thousands", "decimal"), [",.", ".,", " ,", "'."])
def test_marks_that_are_given(read, thousands, decimal):
    assert_frame_equal(read(grouped(thousands, decimal), thousands=thousands, decimal=decimal), ROWS)


def test_quotes_after_backslashes_and_long_cells(read):
    assert read('a,b\n1,"say \\"x, y\\""\n2,C:\\d\n')["b"].tolist() == ['say "x, y"', "C:\\d"]
    assert read('a,b\n1,"C:\\d\\"\n2,"""x"""\n')["b"].tolist() == ["C:\\d\\", '"x"']
    assert read(f'a, b\n1, "{"x" * 150_000}"\n2, y\n')["b"].str.len().tolist() == [150_000, 1]


def test_columns_aligned_with_spaces(read):
    assert read("a    b\n  1  20\n300   4\n", "rows.dat", separator=" ").to_dict("list") == {
        "a": [1, 300],
        "b": [20, 4],
    }


def test_files_without_a_header(read):
    assert_frame_equal(read(BODY, header=False), ROWS.set_axis(range(3), axis=1))
    assert list(read("2019,2020\n1,2\n3,4\n", header=True)) == ["2019", "2020"]
    assert list(read("0,1\n5,2\n3,4\n")) == ["0", "1"]


def test_gaps_are_rows_and_blank_lines_are_not(read):
    assert read('a\n1\n""\n\n,,\n2\nNA\n')["a"].isna().tolist() == [False, True, False, True]
    assert read('a,b\n1,"x\n\ny"\n\nNA,NA\n2,z\n')["a"].isna().tolist() == [False, True, False]


def test_an_index_gives_row_labels_and_repeated_names_are_kept(read):
    assert read(",a\nx,1\ny,2\n").index.tolist() == ["x", "y"]
    with pytest.raises(InputError, match="More than one column is named 'a'"):
        detect(*[read("a,a\n1,2\n3,4\n")] * 2)


def test_marks_apply_beside_words_but_not_to_dates(read):
    rows = read("d;x\n31.01.2024;1.234,5\n01.02.2024;?\n02.02.2024;2,5\n", thousands=".", date_format="%d.%m.%Y")
    assert rows["x"].tolist() == ["1234.5", "?", "2.5"]
    assert rows["d"].tolist() == list(pd.date_range("2024-01-31", periods=3))


def test_floats_come_back_exactly(read):
    values = np.random.default_rng(0).normal(size=500)
    assert read(pd.DataFrame({"x": values}).to_csv(index=False))["x"].tolist() == values.tolist()


def test_compressed_files(read):
    packed = gzip.compress(CLEAN.encode())
    assert_frame_equal(read(packed, "ROWS.CSV.GZ"), ROWS)
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(packed[:-30], "rows.csv.gz")


def test_npy_is_mapped_and_gives_the_arrays_result(tmp_path):
    for name, rows in zip("ab", arrays(), strict=True):
        np.save(tmp_path / name, rows)
    assert isinstance(open_file(tmp_path / "a.npy").raw, np.memmap)
    assert detect(tmp_path / "a.npy", str(tmp_path / "b.npy")).to_dict() == detect(*arrays()).to_dict()


def test_other_files_are_refused(tmp_path, read):
    np.save(tmp_path / "objects", np.array([{}, {}]))
    with pytest.raises(InputError, match="Python objects are not loaded"):
        open_file(tmp_path / "objects.npy")
    with pytest.raises(InputError, match="No such file"):
        open_file(tmp_path / "absent.parquet")
    for name, message in [("rows.npy", "cannot be read as an array"), ("rows.xlsx", "cannot be read as Excel")]:
        with pytest.raises(InputError, match=message):
            read(CLEAN, name)


def test_a_folder_of_images_is_a_column_of_their_paths(tmp_path):
    for name in ("b.png", "a.jpg", "labels.csv"):
        (tmp_path / name).write_bytes(b"not read yet")
    assert open_file(tmp_path).take(np.arange(2)).image.tolist() == [str(tmp_path / "a.jpg"), str(tmp_path / "b.png")]
