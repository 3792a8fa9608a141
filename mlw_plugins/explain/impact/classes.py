"""Which class each column of probabilities is for. Names say so, or the reference shows it; nothing is guessed."""

import re
from collections.abc import Collection, Sequence
from itertools import product
from os.path import commonprefix

import numpy as np

from mlw_plugins.common.errors import input_error
from mlw_plugins.common.words import quoted
from mlw_plugins.explain.impact.cells import Cells, Key, class_key, is_gap_key
from mlw_plugins.explain.impact.model import MOST_CLASSES, Model

_WORD = re.compile(r"(?<![^\W_])-?\d+(?:\.\d+)?|\d+|[^\W\d_]+")
_CLEAR = 3.0  # Standard errors.


def ordered(keys: Collection[Key]) -> list[Key]:
    if len(keys) > MOST_CLASSES:
        cause = f"The model's columns have {len(keys):,} classes, and the limit is {MOST_CLASSES:,}."
        raise input_error(cause, "For a regression, use {metric='mae'}.")
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


def two_classes(model: Model, seen: set[Key]) -> list[Key]:
    """The negative class, then the positive one."""
    if len(seen) > 2:
        cause = f"One probability tells two classes apart, and {model.target!r} has {len(seen):,} in the reference."
        raise input_error(
            cause, "Name a column for each class in {prediction}, or for a regression use {metric='mae'}."
        )
    positive = None if model.positive is None else class_key(model.positive)
    if positive is not None and len(seen) == 2 and positive not in seen:
        raise input_error(f"{model.positive!r} is not one of the two classes.", "Check the spelling in {positive}.")
    classes = ordered({0.0, 1.0} if seen <= {0.0, 1.0} else seen)
    positive = classes[-1] if positive is None else positive
    return [next((key for key in classes if key != positive), ""), positive]


def is_reversed(chances: np.ndarray, places: np.ndarray) -> bool:
    """Whether the first of two classes clearly has the higher chances, by the test of Mann and Whitney."""
    from scipy.stats import mannwhitneyu, norm

    sides = [chances[(places == place) & np.isfinite(chances)] for place in (0, 1)]
    if not all(map(len, sides)) or np.ptp(np.concatenate(sides)) == 0:
        return False
    return bool(mannwhitneyu(*sides, alternative="greater", method="asymptotic").pvalue < norm.sf(_CLEAR))


def column_classes(model: Model, scores: np.ndarray, truth: Cells | None) -> list[Key]:
    """The class of each column. ``truth`` is the target or else the decision, with its words for gaps still in it."""
    names, written = list(map(str, model.outputs)), truth.usual if truth else set()
    seen = {key for key in written if not is_gap_key(key)}
    if isinstance(model.prediction, dict):
        named = [class_key(name) for name in model.prediction]
    elif truth is None or not seen:
        positive = None if model.positive is None else class_key(model.positive)
        named = [*map(float, range(len(names)))] if positive is None else _by_name(names, {positive})
    elif len({*(named := _by_name(names, written))} & written) < min(len(seen), len(names)):
        named = [*ordered(seen)] if len(seen) == len(names) and _fits(scores, truth, ordered(seen)) else []
    if len({*named} - {None}) != len(names) or (seen and seen.isdisjoint(named)):
        cause = f"The columns {quoted(names)} cannot be matched with the {len(seen)} classes of the target."
        raise input_error(
            cause, "Give each class with its column, as in {prediction=}.", prediction={"CLASS": "COLUMN"}
        )
    return [key for key in named if key is not None]


def _by_name(names: Sequence[str], seen: set[Key]) -> list[Key | None]:
    """Columns "cat", "p_cat", "P(cat)" and "catScore" are for cats. What all share is cut, as far as fits best."""
    by_letters = {_letters(key): key for key in seen}
    shared = (len(commonprefix(texts)) for texts in (list(names), [name[::-1] for name in names]))  # noqa: RUF071
    cuts = product(*(range(length, -1, -1) for length in shared))
    tries = [[class_key(name[head : len(name) - tail]) for name in names] for head, tail in cuts]
    tries.append([_longest_run(name, by_letters) for name in names])
    spelt = [[key if key is None or key in seen else by_letters.get(_letters(key), key) for key in t] for t in tries]
    return max(spelt, key=lambda keys: len({*keys} & seen))


def _longest_run(name: str, known: Collection[Key]) -> Key | None:
    """Of the runs of words in a name, the longest that is a class; or else the name."""
    words = list(_WORD.finditer(name))
    runs = sorted((name[a.start() : b.end()] for at, a in enumerate(words) for b in words[at:]), key=len, reverse=True)
    return next((key for key in map(class_key, runs) if key is not None and _letters(key) in known), class_key(name))


def _letters(key: Key) -> Key:
    return "".join(filter(str.isalnum, key)) or key if isinstance(key, str) else key


def _fits(scores: np.ndarray, truth: Cells, classes: Sequence[Key]) -> bool:
    """Whether, on the reference, no other order of the columns gives the true classes higher chances."""
    from scipy.optimize import linear_sum_assignment

    scores, places = scores[: truth.n_reference], truth.places(classes)[: truth.n_reference]
    known = np.isfinite(scores).all(axis=1) & np.isfinite(places)
    totals = np.zeros((len(classes), len(classes)))
    np.add.at(totals, places[known].astype(np.int64), scores[known] - scores[known].sum(axis=0) / max(1, known.sum()))
    return bool((linear_sum_assignment(totals, maximize=True)[1] == np.arange(len(classes))).all())
