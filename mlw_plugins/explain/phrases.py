"""The words and short phrases that set some texts apart from the others."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mlw_plugins.compute.likelihood import entropy_table, signed_log_ratios
from mlw_plugins.encoding.embedding.ngrams import is_unspaced, split_words

_MOST_PHRASES, _LONGEST_PHRASE, _LONGEST_WORD = 5, 3, 30
_MOST_WORDS = 200  # Of each text.
_LEAST_TEXTS, _LEAST_SHARE, _LEAST_LIFT = 3, 0.1, 3.0
_BEYOND_CHANCE = 3.0  # Added to the log of the number of phrases that compete.
_NEARLY = 0.5  # A longer phrase that keeps this much of a word's evidence says more.


def telling_phrases(inside: Sequence[str], elsewhere: Sequence[str]) -> list[str]:
    """Up to five, in lower case, the most telling first. None shares a word with another, or owes its place to luck."""
    here = Counter(phrase for own in map(_phrases, split_words(inside)) for phrase in own)
    n_competing, least = len(here), max(_LEAST_TEXTS, _LEAST_SHARE * len(inside))
    phrases = sorted(phrase for phrase, count in here.items() if count >= least)
    if not (phrases and elsewhere):
        return []
    wanted, size = set(phrases), len(inside) + len(elsewhere)
    there = Counter(phrase for own in map(_phrases, split_words(elsewhere)) for phrase in own & wanted)
    within, beyond = (np.array([counts[phrase] for phrase in phrases]) for counts in (here, there))
    evidence = signed_log_ratios(within + beyond, within, size, len(inside), entropy_table(size))
    evidence[within / len(inside) < _LEAST_LIFT * beyond / len(elsewhere)] = 0
    # A phrase that begins or ends with a word like "an" says no more than the rest of it.
    alone = dict(zip(phrases, evidence.tolist(), strict=True))
    evidence[[min(alone[phrase[:1]], alone[phrase[-1:]]) < _BEYOND_CHANCE for phrase in phrases]] = 0
    bar, chosen = _BEYOND_CHANCE + np.log(n_competing), list[str]()
    while len(chosen) < _MOST_PHRASES and evidence.max() > bar:
        first = set(phrases[int(np.argmax(evidence))])
        rivals = [at for at in np.flatnonzero(evidence >= _NEARLY * evidence.max()) if first <= set(phrases[at])]
        best = phrases[max(rivals, key=lambda at: (len(phrases[at]), evidence[at]))]
        chosen.append(_written(best))
        evidence[[any(_are_alike(a, b) for a in best for b in phrase) for phrase in phrases]] = 0
    return chosen


def _are_alike(first: str, second: str) -> bool:
    """As "up" and "ups" are, or "child" and "children"."""
    short, long = sorted((first, second), key=len)
    return long.startswith(short) and 2 * len(short) > len(long)


def _phrases(spaced: str) -> set[tuple[str, ...]]:
    words = [word.strip("'")[:_LONGEST_WORD] for word in spaced.split()[:_MOST_WORDS] if word.strip("'")]
    return {tuple(words[at : at + n]) for n in range(1, _LONGEST_PHRASE + 1) for at in range(len(words) - n + 1)}


def _written(phrase: tuple[str, ...]) -> str:
    return ("" if all(is_unspaced(word[0]) for word in phrase) else " ").join(phrase)
