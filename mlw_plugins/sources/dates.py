"""The one way in which text is read as dates."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd


def parse_dates(texts: pd.Series, date_format: str | None) -> pd.Series:
    """Return times in UTC, with NaT for each text that does not fit. A faulty format raises ValueError.

    Without a format, only ISO 8601 is read. 01/02/2024 is a different day in different countries, and a format
    that was guessed for each file could differ between two samples.
    """
    times = pd.to_datetime(texts, format=date_format or "ISO8601", utc=True, errors="coerce")
    unread, far = texts[times.isna()].dropna(), {}
    with suppress(ValueError):  # After one misfit the column is refused, so the others need not be tried.
        for text in unread[unread.str.contains(r"\d{4}")].unique():  # pandas 2 holds only the years 1677 to 2262.
            moment = datetime.strptime(text, date_format) if date_format else _from_iso(text)
            offset = np.timedelta64(moment.utcoffset() or timedelta())
            far[text] = np.datetime64(moment.replace(tzinfo=None), "us") - offset
    if not far:
        return times
    values = times.dt.tz_convert(None).to_numpy(dtype="datetime64[us]", copy=True)
    values[texts.isin(list(far)).to_numpy(dtype=bool)] = [far[text] for text in unread if text in far]
    return pd.Series(values, index=texts.index).dt.tz_localize("UTC")


def _from_iso(text: str) -> datetime:
    """Python 3.10 reads neither a final Z nor every fraction of a second."""
    return datetime.fromisoformat(re.sub(r"\.\d+", "", text).replace("Z", "+00:00"))
