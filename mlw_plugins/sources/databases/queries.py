"""A user's query. sqlglot finds its parts, and its text is never written anew, so it means what it does in a client."""

from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from typing import Any

from mlw_plugins.common.errors import InputError

_DIALECTS = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql", "awsathena": "athena"}


def dialect_name(engine: str) -> str:
    """sqlglot's name for one of SQLAlchemy's."""
    return _DIALECTS.get(engine, engine)


def bare_query(query: str, dialect: str) -> str:
    """Without the semicolons and comments at its end, so that it can stand in brackets."""
    if not isinstance(query, str) or len(query.split()) < 2:
        raise InputError(f"The query is {query!r}. Give a statement such as 'select * from orders'.")
    tokens = [token for token in _tokens(query, dialect) if token.token_type.name != "SEMICOLON"]
    return query[: tokens[-1].end + 1] if tokens else query


def with_placeholders(query: str, names: Collection[str], dialect: str) -> str:
    """For SQLAlchemy's ``text``, which would take a colon in a string or a comment for a parameter's."""
    pieces, at = [], 0
    for colon, name in pairwise(_tokens(query, dialect)):
        if colon.token_type.name == "COLON" and colon.end + 1 == name.start and name.text in names:
            pieces += [query[at : colon.start].replace(":", r"\:"), f" :{name.text} "]
            at = name.end + 1
    return "".join([*pieces, query[at:].replace(":", r"\:")])


def _tokens(query: str, dialect: str) -> list[Any]:
    import sqlglot  # It takes a tenth of a second.

    with suppress(sqlglot.errors.TokenError):  # The database will say what is wrong.
        return sqlglot.tokenize(query, dialect if sqlglot.Dialect.get(dialect) else None)
    return []
