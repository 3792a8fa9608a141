"""Values from the environment, which a job's file names as ${NAME} and which no message may show."""

import os
import re
from urllib.parse import quote

from mlw_plugins.common.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"[\w+]+://[^/@]*@")
_SHORTEST = 4  # To hide "1" would garble every number.


class Secrets:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # By value.

    def expand(self, text: str, key: str) -> str:
        """Return the text with its variables filled in. Those in a URL's login are escaped, as passwords need."""
        login = _LOGIN.match(text)

        def value_of(match: re.Match[str]) -> str:
            if not (value := os.environ.get(match[1], "").strip()):
                raise InputError(f"{key} names the environment variable {match[1]}, which is not set. Set it.")
            escaped = quote(value, safe="")
            self._names |= {value: match[0], escaped: match[0]}
            return escaped if login and match.start() < login.end() else value

        return _VARIABLE.sub(value_of, text)

    def hide(self, text: str) -> str:
        for value in sorted(self._names, key=len, reverse=True):
            text = text.replace(value, self._names[value]) if len(value) >= _SHORTEST else text
        return text
