"""A diagnosis as users hold it."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.plain import to_plain
from mlw_plugins.common.words import abridged, exact_text, level_text, printable, share_text, value_text
from mlw_plugins.encoding.columns import Column, column_label
from mlw_plugins.encoding.schema import Schema
from mlw_plugins.explain.diagnoses.faults import KINDS, Fault
from mlw_plugins.explain.diagnoses.repairs import repaired
from mlw_plugins.explain.filters.filter import Filter
from mlw_plugins.explain.regions import Rule
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_LISTED_NAMES = 3
_LOST = {
    "filled": "the filler is also a usual value, so the filled cells cannot be told from the others",
    "renamed": "the new name was already in use, so the renamed cells cannot be told from the others",
    "emptied": "what the gaps held is lost",
    "clipped": "the values beyond the limit are lost",
    "rounded": "the digits that were rounded off are lost",
    "stuck": "the values that it should have had are lost",
}


@stored("diagnosis")
@dataclass(frozen=True, eq=False, kw_only=True)
class Diagnosis:
    """A simple fault that accounts for drift in one column, or in two that changed places.

    Attributes
    ----------
    kind
        "rescaled", "shifted", "filled", "emptied", "renamed", "swapped", "clipped", "rounded" or "stuck".
    columns
        The broken column's name; two for a swap.
    where, where_column
        The condition in words, and the column that it is on. Both are None if the fault is in all rows.
        With ``include_values=False``, only the column is given.
    share
        The share of current rows that show the fault.
    explained
        From 0 to 1, the part of the column's drift that the fault accounts for.
    parameters
        By kind: ``factor`` and ``offset``; lists of ``old`` and ``new`` values, in which None is a gap; ``low``
        and ``high``; ``step``; or ``value``. With ``include_values=False``, only a factor is given.
    unit
        A conversion that has this factor and offset, such as "from miles to kilometres", if one is singled out.
    is_repairable
        Whether `repair` can undo it.
    """

    kind: str
    columns: tuple[str, ...]
    where: str | None
    where_column: str | None
    share: float
    explained: float
    parameters: dict[str, Any]
    unit: str | None
    is_repairable: bool
    _include_values: bool = field(repr=False)
    _fault: Fault | None = field(repr=False)
    _rule: Rule | None = field(repr=False)
    _schema: Schema | None = field(repr=False)
    _filter: Filter | None = field(default=None, repr=False)  # For ``where``.
    _claim: str | None = field(default=None, repr=False)  # In place of the fault, where a job withholds values.

    def summary(self) -> str:
        """The fault, its rows and what it accounts for, in two sentences."""
        where = f" where {self.where}" if self.where else ""
        if self.where_column is not None and not where:
            where = f" under a condition on {abridged(column_label(self.where_column))}"
        unit = f", as {self.unit}" if self.unit else ""
        effect = "Undoing that removes" if self.is_repairable else "That accounts for"
        whose = "these columns'" if len(self.columns) > 1 else "this column's"
        return printable(
            f"{self._claim or self._worded()}{where} ({share_text(self.share)} of rows){unit}. "
            f"{effect} {self.explained:.0%} of {whose} drift."
        )

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if not item.name.startswith("_")}
        return to_plain(values | {"summary": self.summary()})

    def to_sql(self, dialect: str | None = None) -> str:
        """A condition for SQL's ``WHERE`` that selects the fault's rows. ``dialect`` is as in `Landmark.to_sql`."""
        if self._filter is None and (self._rule or not self._include_values):
            raise InputError("This diagnosis has no filter, since it was made with include_values=False.")
        return (self._filter or Filter()).sql(dialect)

    def repair(self, rows: Any) -> Any:
        """A copy of a pandas, Polars or Arrow table, or of an array, with the fault undone.

        Every row that meets the condition is taken to be broken, so pass the current data and not the reference.
        """
        if not self.is_repairable:
            raise InputError(
                f"Column {self.columns[0]!r} was {self.kind}, which cannot be undone: {_LOST[self.kind]}. "
                "Mend its source and load the rows again. is_repairable says which diagnoses have a repair."
            )
        if self._fault is None or self._schema is None:
            raise InputError("A job with include_values=False keeps no repair. Run `detect` on the window.")
        return repaired(rows, self._fault, self._rule, self._schema)

    def _worded(self) -> str:
        assert self._fault
        assert self._schema
        fault, shown = self._fault, self._include_values
        column, name = self._schema.columns[fault.at[0]], abridged(column_label(self.columns[0]))
        old, new = ([_value_words(column, value) for value in values] for values in (fault.old, fault.new))
        offset = value_text(abs(fault.offset), 5) if shown else "a constant"
        match self.kind:
            case "rescaled":
                added = f" {'plus' if fault.offset > 0 else 'minus'} {offset}" if fault.offset else ""
                return f"{name} is {value_text(fault.factor)} times its usual value{added}"
            case "shifted":
                return f"{name} is {offset} {'above' if fault.offset > 0 else 'below'} its usual value"
            case "swapped":
                return f"{name} and {abridged(column_label(self.columns[1]))} have changed places"
            case "filled":
                return f"{name} is {new[0] if shown else 'one value'} in place of its gaps"
            case "emptied":
                return f"{name} is {column.missing_text}" + (
                    f" in place of {old[0] if shown else 'one value'}" if old else ""
                )
            case "renamed" if shown:
                pairs = [f"{now} in place of {was}" for was, now in zip(old, new, strict=True)]
                unlisted = len(pairs[_LISTED_NAMES:])
                more = f", and has {unlisted} more new name{'s' * (unlisted > 1)}" if unlisted else ""
                return f"{name} is {' and '.join(pairs[:_LISTED_NAMES])}{more}"
            case "renamed":
                return f"{name} has another name for {len(old)} of its values"
            case "clipped":
                sides = [side for side, limit in (("below", fault.low), ("above", fault.high)) if limit is not None]
                cuts = [
                    f"from {side}" + (f" at {limit}" if shown else "") for side, limit in zip(sides, new, strict=True)
                ]
                return f"{name} is clipped {' and '.join(cuts)}"
            case "rounded":
                return f"{name} is rounded" + (f" to multiples of {exact_text(fault.step or 0)}" if shown else "")
        return f"{name} is stuck at {new[0] if shown else 'one value'}"

    def _facts(self) -> checks.Facts:
        if self._fault is None or self._schema is None:
            yield "claim", self._claim and self.summary()
            return
        fault, columns = self._fault, self._schema.columns
        yield "kind", self.kind in KINDS and self.kind == fault.kind
        yield "is_repairable", self.is_repairable == fault.is_reversible and (self.is_repairable or self.kind in _LOST)
        yield from checks.shares(self, "share", "explained")
        yield "rule", self._rule is None or max(self._rule.columns) < len(columns)
        yield "columns", max(fault.at) < len(columns) and self.columns == tuple(columns[at].name for at in fault.at)
        yield "summary", self.summary()

    def _withholds_values(self) -> bool:
        return not self._include_values and self._fault is not None

    def _without_values(self) -> "Diagnosis":
        return replace(self, _claim=self._worded(), _fault=None, _rule=None, _schema=None, _filter=None)


def make_diagnosis(
    fault: Fault, rule: Rule | None, schema: Schema, unit: str | None, share: float, explained: float, shown: bool
) -> Diagnosis:
    columns = schema.columns
    parameters = _parameters(fault, columns[fault.at[0]])
    return Diagnosis(
        kind=fault.kind,
        columns=tuple(columns[at].name for at in fault.at),
        where=rule.text(columns) if rule and shown else None,
        where_column=columns[rule.columns[0]].name if rule else None,
        share=share,
        explained=explained,
        parameters={name: value for name, value in parameters.items() if shown or name == "factor"},
        unit=unit,
        is_repairable=fault.is_reversible,
        _include_values=bool(shown),
        _fault=fault,
        _rule=rule,
        _schema=schema,
    )


def _parameters(fault: Fault, column: Column) -> dict[str, Any]:
    old, new = ([None if np.isnan(v) else column.show(v) for v in values] for values in (fault.old, fault.new))
    if old:
        return {"old": old, "new": new}
    by_kind: dict[str, dict[str, Any]] = {
        "rescaled": {"factor": fault.factor, "offset": fault.offset},
        "shifted": {"offset": fault.offset},
        "clipped": {"low": fault.low, "high": fault.high},
        "rounded": {"step": fault.step},
        "stuck": {"value": new[0] if new else None},
    }
    return by_kind.get(fault.kind, {})


def _value_words(column: Column, reading: float) -> str:
    value = column.show(reading)
    return exact_text(value, column.precision) if isinstance(value, float) else level_text(str(value))
