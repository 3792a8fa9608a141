"""Values from the environment, which a job's file names as ${NAME} and which no message may show."""

import os
import re
from urllib.parse import quote

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.privacy import Screen

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"[\w+]+://[^/@]*@")


class Secrets(Screen):
    """A job's screen, which learns the secrets as the file is read."""

    def expand(self, text: str, key: str) -> str:
        """Return the text with its variables filled in. Those in a URL's login are escaped, as passwords need."""
        login = _LOGIN.match(text)

        def value_of(match: re.Match[str]) -> str:
            if not (value := os.environ.get(match[1], "").strip()):
                raise InputError(f"{key} names the environment variable {match[1]}, which is not set. Set it.")
            self.keep_secret(value, match[0])
            return quote(value, safe="") if login and match.start() < login.end() else value

        self.keep_login(expanded := _VARIABLE.sub(value_of, text))
        return expanded
