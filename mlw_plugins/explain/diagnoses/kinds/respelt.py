"""Text that one rule has rewritten: its case, its padding, an affix, a cut or its leading zeros."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind, Words, replaced
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.scope import Scope, locate
from mlw_plugins.explain.diagnoses.spellings import Spelling
from mlw_plugins.explain.diagnoses.table import Table
from mlw_plugins.explain.diagnoses.usual import Levels

_FEWEST = 5
_GLANCED, _LONGEST_AFFIX, _EXAMPLES = 200, 32, 20
_CASES = ("upper", "lower", "title", "capital")
_SEPARATORS = [(a, b) for a in " _-.,/" for b in (*" _-.,/", "") if a != b]
_PLAIN = [*map(Spelling, (*_CASES, "trimmed", "unaccented", "garbled", "no zeros"))]
_PREFERENCE = 1.5  # One rule is a plainer account than a list of new names.


def _propose(table: Table, at: int, leads: Leads) -> Iterator[Found]:
    cells, usual = table.cells[at], table.usual(at)
    if cells.column.form != "category" or not isinstance(usual, Levels):
        return
    before, now = cells.counts()
    is_strange = (before == 0) | np.isin(np.arange(len(now)), leads.grown)
    known, strange = (
        {
            cells.texts[code]: code
            for code in codes[np.argsort(-counts[codes], kind="stable")].tolist()
            if cells.texts[code]
        }
        for counts, codes in ((before, np.flatnonzero(before)), (now, np.flatnonzero(is_strange * now)))
    )
    if now[list(strange.values())].sum() < _FEWEST + 0.8 * cells.novelty * table.n_current:
        return
    for spelling in _rules(known, dict(list(strange.items())[:_GLANCED]), now):
        sources = _sources(spelling, known, [text for text in cells.texts if text])
        mass = np.array([sum(before[known[old]] for old in sources.get(text or "", ())) for text in cells.texts])
        shows = np.array([text is not None and spelling.is_shown_by(text) for text in cells.texts])
        rarity = (np.count_nonzero(shows * before) + 0.5) / (len(known) + 1)
        # A reference row is judged without itself, so that its usual slips look as the current ones do.
        right = (
            np.maximum(before[cells.codes] - ~table.is_current, 0)
            + usual.newcomer * np.where(shows, rarity, 1)[cells.codes]
        )
        kept = np.array([text in sources.get(text or "", ()) for text in cells.texts])[cells.codes] & ~table.is_current
        with np.errstate(divide="ignore"):
            odds = np.log((mass[cells.codes] - kept + usual.newcomer * shows[cells.codes]) / right)
        odds[np.array([text is None for text in cells.texts])[cells.codes]] = 0
        if scope := locate(table, (at,), odds, in_part=True):
            yield from _judged(table, at, spelling, known, sources, scope)


def _rules(known: dict[str, int], strange: dict[str, int], now: np.ndarray) -> list[Spelling]:
    """The few rules that lead from known levels to the most of the strange ones. Both come commonest first."""
    lengths = Counter[int]()
    for text, code in strange.items():
        lengths[len(text)] += now[code]
    rules = _PLAIN + [Spelling("cut", length=length) for length in {lengths.most_common(1)[0][0], max(lengths)}]
    marks = set("".join(list(known)[:_GLANCED]))
    rules += [
        Spelling("replaced", pair) for pair in _SEPARATORS if pair[0] in marks and pair[0] not in next(iter(strange))
    ]
    common = list(known)[:_GLANCED]
    for end, added in (("suffix", _affixes(strange, known, True)), ("prefix", _affixes(strange, known, False))):
        rules += [Spelling(end, texts) for texts in added]
        rules += [Spelling(f"no {end}", texts) for texts in _affixes(common, strange, end == "suffix")[:1]]
    scores = {}
    for rule in rules:
        if not any(map(rule.is_shown_by, list(strange)[: _FEWEST * 4])):
            continue
        made = _sources(rule, known if rule.rule in ("suffix", "prefix") else common, strange)
        scores[rule] = sum(now[code] for text, code in strange.items() if set(made.get(text, ())) - {text})
    ranked = sorted(scores, key=lambda rule: -scores[rule])
    return [rule for rule in ranked[:3] if scores[rule] >= max(2, scores[ranked[0]] / 2)]


def _affixes(texts: Iterable[str], stems: dict[str, int], at_end: bool) -> list[tuple[str, ...]]:
    """What is most often left of a text after one of the stems; and all such texts that stand apart from their stem."""
    counts = Counter[str]()
    for text in texts:
        cuts = (
            (text[:-k], text[-k:]) if at_end else (text[k:], text[:k]) for k in range(1, min(len(text), _LONGEST_AFFIX))
        )
        counts.update(
            affix for stem, affix in cuts if stem in stems and not (at_end and affix.isdigit() and stem[-1].isdigit())
        )
    apart = [affix for affix in counts if not affix[0 if at_end else -1].isalnum() or not affix.strip("0")]
    found = [(affix,) for affix, _ in counts.most_common(1)]
    return found + [tuple(sorted(apart, key=lambda affix: (-len(affix), affix)))] * (len(apart) > 1)


def _sources(spelling: Spelling, known: Iterable[str], texts: Iterable[str]) -> dict[str, list[str]]:
    """For each text that the rule can make, the known levels from which it does."""
    if spelling.rule in ("suffix", "prefix"):
        stems = ((text, spelling.inverse.apply(text)) for text in texts)
        return {text: [stem] for text, stem in stems if stem != text and stem in known}
    sources: dict[str, list[str]] = {}
    for text in known:
        sources.setdefault(spelling.apply(text), []).append(text)
    return sources


def _judged(
    table: Table, at: int, spelling: Spelling, known: dict[str, int], sources: dict[str, list[str]], scope: Scope
) -> Iterator[Found]:
    cells = table.cells[at]
    before, now = cells.counts(scope.where.rows)
    chances = np.bincount(cells.codes, scope.chances, len(now)) / np.maximum(now, 1)
    news = {
        text: code
        for code in np.argsort(-now, kind="stable").tolist()
        if chances[code] > 0.5 and (text := cells.texts[code])
    }
    news = {
        text: code
        for text, code in news.items()
        if sources.get(text) != [text] and (text in sources or text not in known)
    }
    paired = [text for text in news if text in sources]
    olds = {known[old] for text in paired for old in sources[text] if old != text}
    # A new level may well be a longer or a shorter name of an old one, but not several at once.
    is_slip = spelling.rule in _CASES or spelling.rule == "trimmed" or "".join(spelling.texts).isspace()
    is_general = len(olds) >= 3 or before[list(olds)].sum() >= 0.8 * before[:-1].sum() or (is_slip and len(olds) > 1)
    if len(spelling.texts) > 1 and spelling.rule in ("suffix", "prefix") and scope.rate < 0.5:
        return  # People who type a place or a name add all sorts of things to it.
    if (
        scope.where.parts
        and not is_slip
        and 2 * sum(now[news[t]] for t in news if t in known) > now[[*news.values()]].sum()
    ):
        return  # Known levels that grew in some rows, as a wind from the south does after one from the south-west.
    is_complete = scope.is_whole and not now[list(olds)].any() and len(olds) > 1
    if not olds or not (is_general or is_complete or is_slip) or now[list(news.values())].sum() < _FEWEST:
        return
    # A cell is mended only if it is no level of its own, and stands for just one.
    sure = {text: sources[text][0] for text in paired if len(sources[text]) == 1 and text not in known}
    order = [*sure, *(text for text in news if text not in sure)]
    back = _unspelling(spelling, known)
    mended = sum(now[news[text]] for text in (news if back else sure) if text not in known)
    fault = Fault(
        "respelt",
        (at,),
        old=tuple(cells.values[[known[old] for old in sure.values()]].tolist()),
        new=tuple(cells.values[[news[text] for text in order]].tolist()),
        is_reversible=bool(mended >= now[list(news.values())].sum() / 2),
        is_partial=not scope.is_whole,
        spelling=spelling,
        unspelling=back,
    )
    yield Found(fault, scope.where, scope.evidence * (_PREFERENCE if scope.is_whole else 1))


def _unspelling(spelling: Spelling, known: dict[str, int]) -> Spelling | None:
    """A rule that gives back every known level, and leaves each as it is."""
    rules = [*map(Spelling, _CASES), Spelling("zeros", length=max(map(len, known)))]
    if spelling.rule in ("suffix", "prefix", "garbled"):
        rules = [spelling.inverse]
    elif spelling.rule == "replaced" and all(spelling.texts):
        rules = [Spelling("replaced", spelling.texts[::-1])]
    return next(
        (back for back in rules if all(back.apply(spelling.apply(t)) == t == back.apply(t) for t in known)), None
    )


def _claim(words: Words) -> str:
    fault = words.fault
    assert fault.spelling
    example = f", as {words.value(fault.new[0])} for {words.value(fault.old[0])}," if words.shown and fault.old else ""
    return f"{words.name} {fault.spelling.words(words.shown)}{example}"


def _parameters(words: Words) -> dict[str, object]:
    fault, count = words.fault, min(len(words.fault.old), _EXAMPLES)
    assert fault.spelling
    return {
        "rule": fault.spelling.words(),
        "old": words.plain(fault.old[:count]),
        "new": words.plain(fault.new[:count]),
    }


KIND = Kind(
    names=("respelt",),
    hints=("form", "value"),
    propose=_propose,
    claim=_claim,
    parameters=_parameters,
    lost=lambda _: "one new spelling stands for several old ones, or was in use already",
    undo=lambda fault, readings: replaced(readings, fault.new, fault.old),
)
