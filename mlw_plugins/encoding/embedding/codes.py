"""Which numbers in a text are codes, such as the 500 in "status 500", and not ids, amounts or times.

A slot is a number's shape with the word before it. It holds codes if its few values recur in the pooled texts.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from mlw_plugins.sources.spelling import MONTH

_MOST_VALUES, _LEAST_REPEATS = 32, 10
_DIGIT = re.compile(r"[0-9]")
_CODE = re.compile(r"[a-z]{0,3}[0-9]{1,5}[a-z]?").fullmatch
_TIME = re.compile(
    r"(?i)\d{4}([-/.])\d\d?(?:\1\d\d?)?|\d\d?([-/.])\d\d?\2\d{2,4}|\b20\d\d\b|\b\d\d?/\d\d?\b"
    r"|\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[-+]\d\d:?\d\d)?"
    rf"|(?:\d\d?(?:st|nd|rd|th)?[- /]{{0,2}})?(?<![a-z]){MONTH}(?:[- /,]{{0,2}}\d{{1,4}}(?![\d:])){{0,2}}"
)
# After these words even a number that recurs is an id or a time, which differs between any two samples.
_COUNTING = re.compile(
    r"(?:\w+_)?id|pid|batch|run|job|build|request|session|order|thread|port|epoch|day|week|month|date"
)
_ID = re.compile(rf"(?i)\b\d{{4,}}\b|\d{{6,}}|\b(?:{_COUNTING.pattern})\W{{1,3}}\d+")
_KEPT = str.maketrans("0123456789", "".join(map(chr, range(0xE000, 0xE00A))))  # For private use, so in no word.


def without_times(text: str) -> str:
    """The text with zeros for the digits of its dates and times."""
    return _zeroed(_TIME, text)


def without_ids(text: str) -> str:
    """The same for long numbers too. A model's vectors are kept, so this cannot depend on the other sample."""
    return _zeroed(_ID, without_times(text))


def _zeroed(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: _DIGIT.sub("0", match[0]), text) if _DIGIT.search(text) else text


def code_slots(texts: Sequence[str]) -> tuple[int, ...]:
    """The slots that hold codes, from texts whose words are split by spaces."""
    values: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for words in map(str.split, filter(_DIGIT.search, texts)):
        for at, slot in _slots(words):
            values[slot][words[at]] += 1
    recur = (slot for slot, own in values.items() if 1 < len(own) <= min(_MOST_VALUES, own.total() / _LEAST_REPEATS))
    return tuple(sorted(recur))


def with_codes(text: str, slots: Collection[int]) -> str:
    """The text with other signs for the digits of its codes, so that they are not all made alike."""
    words = text.split()
    for at in [at for at, slot in _slots(words) if slot in slots]:
        words[at] = words[at].translate(_KEPT)
    return " ".join(words)


def _slots(words: list[str]) -> Iterator[tuple[int, int]]:
    for at, word in enumerate(words):
        if _CODE(word) and not (at and _COUNTING.fullmatch(words[at - 1])):
            yield at, zlib.crc32(_DIGIT.sub("0", " ".join(words[max(0, at - 1) : at + 1])).encode())
