"""One column's cells compared with constants, and its text for `DataFrame.query`."""

import keyword
import re
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.sources.origin import Held
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

Constant = str | bool | int | float
Change = Literal["upper", "lower", "trim"]
_CHANGES = {"upper": "upper()", "lower": "lower()", "trim": "strip(' ')"}
_CASTS = {"text": ".astype('string')", "number": ".astype('float64')", "seconds": ".dt.total_seconds()"}


@stored("comparison")
@dataclass(frozen=True)
class Comparison:
    """The operator "within" takes the start and the end of each half-open span in turn, and "changed by" one `Change`.

    ``cast`` first turns the cells into text, seconds or hexadecimal digits; or into numbers, among which the
    ``skipped`` texts become gaps. ``held`` is their type in a database, where SQL must allow for it.
    """

    column: str
    operator: Literal["<", "<=", ">", ">=", "in", "missing", "within", "changed by"]
    values: tuple[Constant, ...] = ()
    cast: Literal["text", "number", "seconds", "hex"] | None = None
    skipped: tuple[str, ...] = ()
    held: Held | None = None

    def query(self) -> str:
        cells = _name(self.column)
        if self.skipped:
            cells += f".mask({cells}.isin([{', '.join(map(_constant, self.skipped))}]))"
        cells += _CASTS.get(self.cast or "", "")
        values = [_constant(bytes.fromhex(str(value)) if self.cast == "hex" else value) for value in self.values]
        match self.operator:
            case "missing":
                return f"{cells}.isna()"
            case "in":
                is_lone = len(values) == 1 and not self.cast
                return f"{cells} == {values[0]}" if is_lone else f"{cells}.isin([{', '.join(values)}])"
            case "within":
                spans = zip(values[::2], values[1::2], strict=True)
                return f"({' or '.join(f'{start} <= {cells} < {end}' for start, end in spans)})"
            case "changed by":
                text = f"{cells}.astype('string').fillna('')"
                return f"{text} != {text}.str.{_CHANGES[str(self.values[0])]}"
        return f"{cells} {self.operator} {values[0]}"

    def _facts(self) -> checks.Facts:
        count = len(self.values)
        fits = {"in": count > 0, "missing": count == 0, "within": count > 0 and count % 2 == 0}
        yield "values", fits.get(self.operator, count == 1)
        yield "values", self.operator != "changed by" or self.values[0] in _CHANGES
        yield "values", self.cast != "hex" or all(re.fullmatch("([0-9a-f]{2})*", str(v)) for v in self.values)
        yield "values", self.held != "interval" or not any(isinstance(value, str) for value in self.values)


def _constant(value: Constant | bytes) -> str:
    """pandas looks for backticks and at signs before it parses, so text keeps none."""
    return repr(value).replace("`", r"\x60").replace("@", r"\x40")


def _name(name: str) -> str:
    """Which names work between backticks depends on the version of pandas, so it is asked."""
    if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
        return name
    table, values = pd.DataFrame({name: ["a", "b"]}), ("'a'", '"a"')  # A quote in the name may pair with a value's.
    try:
        if name.isprintable() and "`" not in name and all(len(table.query(f"`{name}` == {v}")) == 1 for v in values):
            return f"`{name}`"
    except Exception:  # Its parser fails in many ways.
        pass
    raise InputError(f"DataFrame.query cannot name the column {name!r}. Rename it, or use contains(rows).")
