"""The one place where secrets, and cells that must not be shown, are kept out of text.

Each door works behind a `Screen`. Errors, notes and log records pass it as they are made, so whatever later prints,
sends or stores them has nothing to hide. A screen covers the whole process, since work moves to other threads, ours
and libraries'. At worst, a message of unrelated work that runs meanwhile says less than it could.
"""

import logging
import re
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

from mlw_plugins.common.urls import secret_parts, without_secrets

_SHORTEST = 4  # To hide "1" would garble every number.
_WITHHELD = "withheld, since it may quote a cell"
_screens: list["Screen"] = []  # Those that are up.


class Screen:
    """Inside ``with``, hides its secrets, and the cells unless ``include_values``. It may be entered again.

    ``muted`` names loggers that show secrets in forms which cannot be foreseen, so all their words are withheld.
    """

    def __init__(self, include_values: bool = True, muted: Iterable[str] = ()) -> None:
        self.include_values, self.muted = include_values, frozenset(muted)
        self.stand_ins: dict[str, str] = {}

    def keep_secret(self, value: str, stand_in: str) -> None:
        """Also as URLs, paths and `repr` write it."""
        forms = value, value.strip("/"), quote(value), quote(value, safe=""), unquote(value), repr(value)[1:-1]
        known = dict.fromkeys((*forms, without_secrets(value)) if "://" in value else forms, stand_in)
        self._keep(known | {stand_in: stand_in})

    def keep_login(self, url: str) -> None:
        """Its password and its signatures."""
        self._keep(secret_parts(url))

    def _keep(self, stand_ins: dict[str, str]) -> None:
        added = {form.lower(): stand_in for form, stand_in in stand_ins.items() if len(form) >= _SHORTEST}
        self.stand_ins = self.stand_ins | added  # Another thread may be reading the old one.

    def __enter__(self) -> "Screen":
        if self.muted or self.stand_ins:
            _screen_logs()
        _screens.append(self)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if error and (cause := error.__cause__ or error.__context__) and _tells_too_much(cause):
                error.__cause__ = error.__context__ = None
        finally:
            _screens.remove(self)


def hidden(text: str) -> str:
    """Return the text with a stand-in for each secret. Libraries change the case of hosts, so case is ignored."""
    known = {form: stand_in for screen in tuple(_screens) for form, stand_in in screen.stand_ins.items()}
    if not known:
        return text
    pattern = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    shown = re.sub(pattern, lambda match: known.get(match[0].lower(), "***"), text, flags=re.IGNORECASE)
    return text if shown == text else shown


def private(text: object, instead: str = f"the cause is {_WITHHELD}") -> str:
    """Return, for an error, a cell or the words of a library that may quote one. Cut it short only afterwards."""
    return hidden(str(text)) if _shows_values() else instead


def screened(error: BaseException) -> BaseException:
    """Return an error that nobody foresaw or, if its words may not be shown, another with its type's name and lines."""
    if isinstance(error, MemoryError | ImportError) or not _tells_too_much(error):
        return error
    return RuntimeError(f"{type(error).__name__}: {private(error)}").with_traceback(error.__traceback__)


def _shows_values() -> bool:
    return all(screen.include_values for screen in tuple(_screens))


def _tells_too_much(error: BaseException) -> bool:
    return not _shows_values() or hidden(text := "".join(traceback.format_exception(error))) != text


@cache
def _screen_logs() -> None:
    """Only the factory sees every record: a logger's filters miss its children's, and handlers come and go."""
    make: Callable[..., logging.LogRecord] = logging.getLogRecordFactory()

    def make_screened(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make(*arguments, **keywords)
        if screens := tuple(_screens):
            _screen_record(record, any(str(record.name).partition(".")[0] in screen.muted for screen in screens))
        return record

    logging.setLogRecordFactory(make_screened)


def _screen_record(record: logging.LogRecord, is_muted: bool) -> None:
    try:
        message = record.getMessage()
    except Exception:  # The handler would report that, with the arguments in full.
        message = f"{record.msg} {record.args}"
    shown = "A message is withheld, since it may show a secret." if is_muted else hidden(message)
    if shown != message:
        record.msg, record.args = shown, None
    if record.exc_info and (error := record.exc_info[1]) and (is_muted or _tells_too_much(error)):
        record.exc_info, record.exc_text = None, f"{type(error).__name__}, whose words are withheld"
