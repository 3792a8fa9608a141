"""A condition on the user's own table. Filters join with ``&``."""

from dataclasses import dataclass

from mlw_plugins.common.errors import InputError
from mlw_plugins.explain.filters.comparison import Change, Comparison, Constant
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

Clauses = tuple[tuple[Comparison, ...], ...]  # A row must pass at least one comparison of every clause.


@stored("filter")
@dataclass(frozen=True)
class Filter:
    """Without clauses it selects every row. ``obstacle`` says why there is none, if so. ``dialect`` is the source's."""

    clauses: Clauses = ()
    obstacle: str | None = None
    dialect: str | None = None

    @staticmethod
    def of(*either: Comparison) -> "Filter":
        return Filter((either,))

    def __and__(self, other: "Filter") -> "Filter":
        clauses = tuple(dict.fromkeys(self.clauses + other.clauses))
        return Filter(clauses, self.obstacle or other.obstacle, self.dialect or other.dialect)

    def sql(self, dialect: str | None = None) -> str:
        from mlw_plugins.explain.filters.sql import write_sql  # sqlglot takes a fifth of a second to import.

        return write_sql(self._checked(), dialect, self.dialect)

    def query(self) -> str:
        texts = [(" or ".join(part.query() for part in clause), len(clause)) for clause in self._checked()]
        return " and ".join(text if size == 1 else f"({text})" for text, size in texts)

    def _checked(self) -> Clauses:
        if self.obstacle:
            raise InputError(self.obstacle)
        return self.clauses

    def _facts(self) -> checks.Facts:
        yield "clauses", all(self.clauses)


def equal_to(column: str, *values: Constant) -> Filter:
    return Filter.of(Comparison(column, "in", values))


def changed_by(column: str, change: Change) -> Filter:
    """The rows whose text is not yet upper-cased, lower-cased or trimmed of spaces."""
    return Filter.of(Comparison(column, "changed by", (change,)))
