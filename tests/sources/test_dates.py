"""Text reads as the same dates on every pandas, however far they lie."""

import pandas as pd
import pytest

from mlw_plugins.sources.dates import parse_dates


def read(texts, date_format=None):
    times = parse_dates(pd.Series(texts, dtype="string"), date_format)
    return times.dt.tz_convert(None).to_numpy(dtype="datetime64[s]").astype(str).tolist()


@pytest.mark.parametrize(
    ("texts", "date_format"),
    [
        (["2024-02-01T01:00+01:00", "9999-12-31T00:00:00.0000001Z", None, "1500-03-01 02:00+02:00"], None),
        (["01/02/2024", "31/12/9999", None, "01/03/1500"], "%d/%m/%Y"),
    ],
)
def test_far_dates_are_read_beside_near_ones(texts, date_format):
    assert read(texts, date_format) == ["2024-02-01T00:00:00", "9999-12-31T00:00:00", "NaT", "1500-03-01T00:00:00"]


def test_the_order_of_day_and_month_is_never_guessed():
    assert read(["01/02/2024", "31/01/2024", "unknown", "2024-02-01"]) == ["NaT"] * 3 + ["2024-02-01T00:00:00"]
