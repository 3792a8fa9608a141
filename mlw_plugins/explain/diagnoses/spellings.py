"""Rules by which a pipeline rewrites text."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mlw_plugins.common.words import abridged, counted
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_NAMED_TEXTS = 2


def _without_accents(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def _decoded(text: str, written: str, read: str) -> str:
    try:
        return text.encode(written).decode(read)
    except UnicodeError:
        return text


def _strip_end(text: str, rule: "Spelling") -> str:
    return next((text.removesuffix(end) for end in rule.texts if text.endswith(end) and text != end), text)


def _strip_start(text: str, rule: "Spelling") -> str:
    return next((text.removeprefix(start) for start in rule.texts if text.startswith(start) and text != start), text)


# What each rule does, and its words after the column's name.
_RULES: dict[str, tuple[Callable[[str, Any], str], str]] = {
    "upper": (lambda text, _: text.upper(), "is in upper case"),
    "lower": (lambda text, _: text.lower(), "is in lower case"),
    "title": (lambda text, _: text.title(), "has a capital on each word"),
    "capital": (lambda text, _: text.capitalize(), "has a capital on its first letter only"),
    "trimmed": (lambda text, _: text.strip(), "has lost the spaces around it"),
    "unaccented": (lambda text, _: _without_accents(text), "has lost its accents"),
    "garbled": (lambda text, _: _decoded(text, "utf-8", "latin-1"), "is UTF-8 that was read as Latin-1"),
    "ungarbled": (lambda text, _: _decoded(text, "latin-1", "utf-8"), "is no longer UTF-8 that was read as Latin-1"),
    "no zeros": (lambda text, _: re.sub(r"^0+(?=.)", "", text), "has lost its leading zeros"),
    "zeros": (lambda text, rule: text.zfill(rule.length) if text.isdigit() else text, "is padded with zeros"),
    "cut": (lambda text, rule: text[: rule.length], "is cut to {length}"),
    "replaced": (lambda text, rule: text.replace(*rule.texts), "has {second} for each {first}"),
    "suffix": (lambda text, rule: text + rule.texts[0], "has {texts} added at the end"),
    "prefix": (lambda text, rule: rule.texts[0] + text, "has {texts} added in front"),
    "no suffix": (_strip_end, "has lost {texts} at the end"),
    "no prefix": (_strip_start, "has lost {texts} in front"),
}


@stored("spelling")
@dataclass(frozen=True)
class Spelling:
    """``texts`` are the affixes, the longest first; or what is replaced, and by what."""

    rule: str
    texts: tuple[str, ...] = ()
    length: int = 0

    def apply(self, text: str) -> str:
        return _RULES[self.rule][0](text, self)

    def is_shown_by(self, text: str) -> bool:
        """Whether the rule could have written this text."""
        if self.rule in ("suffix", "prefix", "garbled"):
            return self.inverse.apply(text) != text
        return self.apply(text) == text

    @property
    def inverse(self) -> "Spelling":
        """For a rule that adds to a text, the one that takes it off again."""
        return Spelling("ungarbled" if self.rule == "garbled" else f"no {self.rule}", self.texts)

    def words(self, shown: bool = True) -> str:
        if self.rule in ("suffix", "prefix") and all(text.isspace() for text in self.texts):
            return f"is padded with spaces {'at the end' if self.rule == 'suffix' else 'in front'}"
        quoted = [f'"{abridged(text)}"' if shown else "some text" for text in self.texts]
        texts = " or ".join(dict.fromkeys(quoted[-_NAMED_TEXTS:]))
        texts = f"text such as {texts}" if shown and len(quoted) > _NAMED_TEXTS else texts
        first, second = [*quoted, "", ""][:2]
        length = counted(self.length, "character")
        return _RULES[self.rule][1].format(texts=texts, first=first, second=second, length=length)

    def _facts(self) -> checks.Facts:
        yield "rule", self.rule in _RULES
        yield "texts", len(self.texts) == 2 if self.rule == "replaced" else self.texts or "fix" not in self.rule
        yield "length", 0 <= self.length <= checks.MOST_ITEMS
