"""A diagnosis as users hold it."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.plain import to_plain
from mlw_plugins.common.words import abridged, printable, share_text
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.encoding.schema import Schema
from mlw_plugins.explain.diagnoses.faults import Fault, Found, Words
from mlw_plugins.explain.diagnoses.kinds import kind_of
from mlw_plugins.explain.diagnoses.repairs import Damage
from mlw_plugins.explain.filters.filter import Filter
from mlw_plugins.explain.regions import Rule
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_WITHHELD = "This diagnosis has no {}, since it was made with include_values=False."


@stored("diagnosis")
@dataclass(frozen=True, eq=False, kw_only=True)
class Diagnosis:
    """A simple fault of a pipeline that accounts for drift.

    Attributes
    ----------
    kind
        "rescaled", "shifted", "swapped", "respelt", "renamed", "filled", "emptied", "defaulted", "stuck", "clipped",
        "rounded", "duplicated" or "vanished".
    columns
        The broken column's name; two for a swap. For rows that came twice or vanished, the condition's, if any.
    where, where_column
        The condition in words, and the column that it is on. Both are None if the fault is in all rows.
        With ``include_values=False``, only the column is given.
    share
        The share of current rows that show the fault. For rows that vanished, their share of the reference.
    explained
        From 0 to 1, the part of the column's drift that the fault accounts for.
    parameters
        By kind: ``factor`` and ``offset``; lists of ``old`` and ``new`` values, in which None is a gap; ``low``
        and ``high``; ``step``; ``value``; a spelling's ``rule``; or ``copies``. ``onset`` is when the fault
        began, if it did so partway. With ``include_values=False``, only a factor or the copies are given.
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
    # A state that may hold no values keeps the claim, and not the fault, the rule or the schema.
    _fault: Fault | None = field(repr=False)
    _rule: Rule | None = field(repr=False)
    _schema: Schema | None = field(repr=False)
    _claim: str | None = field(default=None, repr=False)
    _filter: Filter | None = field(default=None, repr=False)

    def summary(self) -> str:
        """The fault, its rows and what it accounts for, in two sentences."""
        where = f" where {self.where}" if self.where else ""
        if self.where_column is not None and not where:
            where = f" under a condition on {abridged(column_label(self.where_column))}"
        if onset := self.parameters.get("onset"):
            where += f" from {onset} on"
        claim = self._worded()
        rows = "usual rows" if self.kind == "vanished" else "rows are copies" if self.kind == "duplicated" else "rows"
        unit = f", as {self.unit}" if self.unit else ""
        effect = "Undoing that removes" if self.is_repairable else "That accounts for"
        whose = "these columns'" if self.kind == "swapped" else "this column's"
        whole = "the copies" if self.kind == "duplicated" else f"{whose} drift"
        return printable(
            f"{claim if where else claim.removesuffix(',')}{where} ({share_text(self.share)} of {rows}){unit}. "
            f"{effect} {self.explained:.0%} of {whole}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values. ``sql`` and ``query`` are None where there is no filter."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if not item.name.startswith("_")}
        return to_plain(values | {"summary": self.summary(), **self._filters()})

    def to_sql(self, dialect: str | None = None) -> str:
        """A condition for SQL's ``WHERE`` that selects the fault's rows. ``dialect`` is as in `Landmark.to_sql`.

        For rows that came twice it selects every copy, and for rows that vanished, those that the reference has.
        """
        return self._selection().sql(dialect)

    def to_query(self) -> str:
        """The same condition for `pandas.DataFrame.query`."""
        return self._selection().query()

    def repair(self, rows: Any) -> Any:
        """A copy of a pandas, Polars or Arrow table, or of an array, with the fault undone.

        Pass the current data and not the reference. Where only some of the condition's rows are broken, it mends
        those that are so beyond doubt, and leaves the others.
        """
        damage = self._damage()
        if damage.fault.is_reversible and not self.is_repairable:
            raise InputError(f"{self.columns[0]!r} is a part of a nested column. Mend its source, and load it again.")
        if not self.is_repairable:
            subject = f"Column {self.columns[0]!r} was" if damage.fault.at else "The rows were"
            subject = "A segment has" if self.kind == "vanished" else subject
            raise InputError(
                f"{subject} {self.kind}, which cannot be undone: {kind_of(damage.fault).lost(damage.fault)}. "
                "Mend its source and load the rows again. is_repairable says which diagnoses have a repair."
            )
        return damage.repaired(rows)

    def _broken(self, rows: Any) -> np.ndarray:
        damage = self._damage()
        return damage.broken(damage.frame(rows))

    def _damage(self) -> Damage:
        if self._fault is None or self._schema is None:
            raise InputError(_WITHHELD.format("repair"))
        return Damage(self._fault, self._rule, self._schema)

    def _selection(self) -> Filter:
        if not self._include_values:
            raise InputError(_WITHHELD.format("filter"))
        return self._filter or Filter()

    def _filters(self) -> dict[str, str | None]:
        texts: dict[str, str | None] = {}
        for name, write in (("sql", self.to_sql), ("query", self.to_query)):
            try:
                texts[name] = write()
            except InputError:
                texts[name] = None
        return texts

    def _worded(self) -> str:
        if self._claim is not None:
            return self._claim
        fault, columns = self._damage().fault, self._damage().schema.columns
        claim = kind_of(fault).claim(Words(fault, columns, self._include_values))
        return f"{claim} in some rows" if fault.is_partial and fault.at else claim

    def _facts(self) -> checks.Facts:
        yield from checks.shares(self, "share", "explained")
        yield "fault", self._claim is not None or (self._fault is not None and self._schema is not None)
        if (fault := self._fault) and self._schema:
            columns, conditions = self._schema.columns, self._rule.columns if self._rule else ()
            yield "kind", self.kind == fault.kind and kind_of(fault)
            yield "is_repairable", self.is_repairable <= fault.is_reversible
            yield "rule", max((*fault.at, *conditions), default=0) < len(columns)
            yield "columns", not fault.at or self.columns == tuple(columns[at].name for at in fault.at)
        yield "summary", self.summary()

    def _withholds_values(self) -> bool:
        return not self._include_values and self._fault is not None

    def _without_values(self) -> "Diagnosis":
        return replace(self, _claim=self._worded(), _fault=None, _rule=None, _schema=None, _filter=None)


def make_diagnosis(damage: Damage, found: Found, share: float, explained: float, selection: Filter | None) -> Diagnosis:
    """Without a ``selection``, values are withheld."""
    fault, columns, shown = damage.fault, damage.schema.columns, selection is not None
    parameters, parts = kind_of(fault).parameters(Words(fault, columns, shown)), []
    for part in damage.rule.parts if damage.rule else ():
        column, (low,), (high,) = columns[part.columns[0]], part.conditions.low, part.conditions.high
        if column.form == "date" and high == np.inf:
            parameters["onset"] = column.show(low).replace("T", " ")
        else:
            parts.append(part)
    names = tuple(columns[part.columns[0]].name for part in parts)
    return Diagnosis(
        kind=fault.kind,
        columns=tuple(columns[at].name for at in fault.at) or names,
        where=" and ".join(part.text(columns) for part in parts) if parts and shown else None,
        where_column=names[0] if names else None,
        share=min(share, 1.0),
        explained=min(explained, 1.0),
        parameters={name: value for name, value in parameters.items() if shown or name in ("factor", "copies")},
        unit=found.unit,
        is_repairable=fault.is_reversible
        and not any(damage.schema.is_nested(damage.schema.columns[at].name) for at in fault.at),
        _include_values=shown,
        _fault=fault,
        _rule=damage.rule,
        _schema=damage.schema,
        _filter=selection,
    )
