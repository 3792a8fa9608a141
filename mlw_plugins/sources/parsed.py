"""What texts were parsed to, so that a comparison parses each only once, and a `Detector` its reference's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

Parser = Callable[[str], float]
Parsed = dict[Parser, dict[str, float]]

_MOST_TEXTS = 2**15  # For each parser.
_parsed: ContextVar[Parsed] = ContextVar("parsed")


@contextmanager
def remembering(known: Parsed) -> Iterator[None]:
    """Within this, `parse_each` starts from what is ``known``, and leaves its own results there if that was nothing.

    So a detector keeps what its first comparison parsed, and does not grow with each batch.
    """
    token = _parsed.set(own := {parser: values.copy() for parser, values in known.copy().items()})
    try:
        yield
    finally:
        _parsed.reset(token)
    if not known:
        known.update(own)


def parse_each(parser: Parser, texts: np.ndarray) -> np.ndarray:
    """The ``parser``'s value for each text, without its padding."""
    known, listed = _parsed.get({}).setdefault(parser, {}), texts.tolist()
    values = [known[text] if text in known else parser(text.strip()) for text in listed]
    if len(known) + len(listed) <= _MOST_TEXTS:
        known.update(zip(listed, values, strict=True))
    return np.array(values, dtype=np.float64)
