"""A finding's texts and images in words."""

import os
from collections.abc import Sequence

from mlw_plugins.common.words import abridged
from mlw_plugins.explain.examples import Example

_LONGEST_QUOTE, _LONGEST_FILE = 160, 60
_MOST_QUOTED = 3


def quote(example: Example) -> str:
    """Its text; or the name of its file, with its folder, which is often its class; or nothing."""
    if (text := example.text) is not None:
        return f"“{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + '…'}”"
    folder, name = os.path.split(example.path or "")
    return abridged(os.path.join(os.path.basename(folder), name), _LONGEST_FILE)


def phrases_sentence(phrases: Sequence[str]) -> str:
    return f"Phrases: {', '.join(f'“{phrase}”' for phrase in phrases)}." if phrases else ""


def example_sentences(others: Sequence[Example], is_rule: bool) -> list[str]:
    """For the examples besides the landmark itself. A rule needs fewer, and its landmark was not quoted."""
    if not others:
        return []
    if others[0].text is not None:
        lead, most = ("For example,", 1) if is_rule else ("Also", _MOST_QUOTED)
        return [f"{lead} {each.sample} row {each.position}: {quote(each)}" for each in others[:most]]
    named = (f"{each.sample} row {each.position}" + f" ({quote(each)})" * bool(each.path) for each in others)
    return [f"Alike images: {', '.join(named)}."]
