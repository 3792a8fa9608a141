"""Whatever is printed about a region can be recomputed with pandas from the words alone."""

import operator
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import detect
from mlw_plugins.encoding.columns import Column
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.regions import Rule
from mlw_plugins.hosting import share_text, value_text

RELATIONS = {"above": operator.gt, "below": operator.lt, "at least": operator.ge, "at most": operator.le}
SENTENCE = re.compile(r"Rows like \w+ row \d+(?: \((.*)\))? are (\S+) of the current data and (\S+) of the reference")
START = pd.Timestamp("2024-01-01")
KINDS = {  # Each turns standard normal values into a column.
    "plain": lambda z: z,
    "whole": lambda z: np.round(2 * z).astype(int),
    "grid": lambda z: np.round(0.5 + 0.02 * np.round(4 * z), 2),
    "single": lambda z: np.round(z, 1).astype(np.float32),
    "fine": lambda z: (40.75 + z / 1000).astype(np.float32),
    "tiny": lambda z: 3e-9 * z,
    "far": lambda z: 1e11 + np.round(z, 2),
    "tied": lambda z: np.where(np.abs(z - 1) < 0.5, 1.23456789, z),
    "gappy": lambda z: np.where(z > 1, np.nan, z),
    "level": lambda z: np.array(["a", "above 5", "b", "missing", None])[np.digitize(z, [-1, 0, 0.7, 1.5])],
    "flag": lambda z: z > 0.5,
    "day": lambda z: START + pd.to_timedelta(np.round(5 * z), unit="D"),
    "moment": lambda z: START + pd.to_timedelta(np.round(1e7 * z), unit="ms"),
}


def parsed(cells, text):
    if cells.dtype.kind == "M":
        return pd.Timestamp(text)
    return float(text) if cells.dtype.kind in "if" else text == "True" if cells.dtype == bool else text.strip('"')


def meets(table, rule):
    held = np.ones(len(table), dtype=bool)
    for name, words in (part.split(" is ", 1) for part in rule.split(" and ")):
        cells = table[name]
        if words == "missing":
            held &= cells.isna()
        elif match := re.fullmatch(r"from (\S+) to (\S+)", words):
            held &= cells.between(parsed(cells, match[1]), parsed(cells, match[2]))
        elif match := re.fullmatch(rf"({'|'.join(RELATIONS)}) (\S+)", words):
            held &= RELATIONS[match[1]](cells, parsed(cells, match[2]))
        else:
            held &= cells == parsed(cells, words)
    return np.asarray(held)


def assert_share(text, share):
    number = text.removesuffix("%")
    assert abs(float(number) - 100 * share) <= 0.5001 * 10 ** -len(number.partition(".")[2])
    assert (float(number) == 0, float(number) == 100) == (share == 0, share == 1)


def at_the_limits(table, rule):
    """Rows that no test has seen, whose cells are the very limits of the rule."""
    for name, limit in re.findall(rf"(\w+) is (?:{'|'.join(RELATIONS)}) (\S+)", rule):
        dtype = np.float32 if table[name].dtype == np.float32 else None
        yield table.assign(**{name: pd.Series([parsed(table[name], limit)] * len(table), dtype=dtype)})


def assert_trait(words, inside, own):
    name, relation, value, share = re.fullmatch(r"(\w+) (?:(is|mostly|about) )?(.+?)(?: in (\S+%))?", words).groups()
    if relation == "about":
        cells = own[name].dropna()
        middle = parsed(cells, value)
        slack = (cells.max() - cells.min()) / 4 + abs(inside[name] - inside[name].median()).max() / 10
        assert cells.quantile(0.35, "lower") - slack <= middle <= cells.quantile(0.65, "higher") + slack
        return
    held = meets(inside, f"{name} is {value}").mean()
    if relation:
        assert held == 1 if relation == "is" else 0.5 < held < 1
    else:
        assert_share(share, held)


def random_tables(seed):
    rng = np.random.default_rng(seed)
    names = [list(KINDS)[seed % len(KINDS)]]
    names += rng.choice([name for name in KINDS if name not in names], 3, replace=False).tolist()
    reference, current = rng.normal(size=(2, 500, 4))
    change = rng.integers(4)
    if change == 0:
        current[:, 0] += 1
    elif change == 1:
        current[:, 0] *= 3
    elif change == 2:
        current[:100] = current[:100] / 3 + rng.choice([-1.2, 1.2], 4)
    else:
        current[:, 1] = 0.9 * current[:, 0] + 0.44 * current[:, 1]
    return [pd.DataFrame({n: KINDS[n](z) for n, z in zip(names, rows.T, strict=True)}) for rows in (reference, current)]


@pytest.mark.slow
@pytest.mark.parametrize("approximate", [False, True])
def test_every_rule_trait_and_share_can_be_recomputed(approximate):
    named, n_traits = set(), 0
    for seed in range(26 * approximate, 26 * approximate + 26):
        reference, current = tables = random_tables(seed)
        options = {"columns": list(reference), "approximate": approximate, "n_permutations": 39}
        result = detect(*tables, method="mmd", seed=seed, n_jobs=1, **options)
        sentences = list(SENTENCE.finditer(result.summary()))
        for finding, sentence in zip(result.findings, sentences, strict=True):
            words, *shares = sentence.groups()
            held = [meets(table, words) if finding.rule else finding.contains(table) for table in (current, reference)]
            for text, rows in zip(shares, held, strict=True):
                assert_share(text, rows.mean())
            assert result.effect_size >= abs(held[0].mean() - held[1].mean()) - 1e-12
            if finding.rule:
                named |= {part.split()[0] for part in words.split(" and ")}
                for table in [*tables, *at_the_limits(current, words)]:
                    np.testing.assert_array_equal(finding.contains(table), meets(table, words), err_msg=words)
                continue
            parts = {"current": current[held[0]], "reference": reference[held[1]]}
            for trait in re.sub("^some of those (where|with) ", "", words).split(", ") if words else []:
                assert_trait(trait, pd.concat(parts.values()), parts[finding.sample])
                n_traits += 1
    assert len(named) >= len(KINDS) - 2
    assert n_traits >= 10


@pytest.mark.parametrize(
    ("before", "after", "rules"),
    [
        (1, 2, {"x is at most 1", "x is at least 2"}),
        (0.5, 0.52, {"x is below 0.51", "x is above 0.51"}),
        (np.float32(0.1), np.float32(0.2), {"x is below 0.15", "x is above 0.15"}),
        (-3.3, 2.9, {"x is below 0", "x is above 0"}),
        (START, START + pd.Timedelta(days=2), {f"x is {side} 2024-01-02T00:00:00" for side in ("below", "above")}),
    ],
)
def test_a_limit_is_the_roundest_value_that_parts_the_rows(before, after, rules):
    result = detect(pd.DataFrame({"x": [before] * 50}), pd.DataFrame({"x": [after] * 50}), columns=["x"])
    assert result.findings[0].rule in rules


def test_any_limit_is_worded_exactly():
    for limit in np.random.default_rng(0).normal(size=50).tolist():
        table = pd.DataFrame({"x": [np.nextafter(limit, -9), limit, np.nextafter(limit, 9)]})
        assert meets(table, Rule.between(0, limit, np.inf).text([Column("x")])).tolist() == [False, True, True]
        assert meets(table, Rule.between(0, -np.inf, limit).text([Column("x")])).tolist() == [True, True, False]


def mixed(rng, size):
    numbers = {"a": rng.normal(size=size), "b": rng.exponential(size=size), "e": rng.poisson(1.5, size)}
    return pd.DataFrame(numbers | {"c": rng.choice(list("pqr"), size), "d": rng.random(size) < 0.3})


def names_in(finding):
    return {feature.name for feature in finding.features} | set(re.findall(r"(\w+) is ", finding.rule or ""))


@pytest.mark.slow
@pytest.mark.parametrize("change", [lambda a: 3 * a, lambda a: a / 4, lambda a: a + 1], ids=["wide", "narrow", "moved"])
def test_findings_name_only_the_column_that_changed(change):
    named = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        reference, current = mixed(rng, 200), mixed(rng, 200)
        result = detect(reference, current.assign(a=change(current.a)), seed=seed, n_jobs=1)
        named.append(set().union(*map(names_in, result.findings)))
    assert sum(names != {"a"} for names in named) <= 1


@pytest.mark.parametrize("n_levels", [3, 40, 200])
def test_new_levels_are_not_blamed_on_identical_columns(n_levels):
    rng = np.random.default_rng(n_levels)
    reference = pd.DataFrame(rng.normal(size=(600, 2)), columns=["x", "y"]).assign(plan=rng.choice(list("abc"), 600))
    current = reference.copy()
    current.loc[:299, "plan"] = [f"new {k}" for k in rng.integers(n_levels, size=300)]
    findings = detect(reference, current).findings
    assert findings
    assert all(names_in(finding) == {"plan"} for finding in findings)


@pytest.mark.parametrize("filler", [0, -20, 3.14159])
@pytest.mark.parametrize("backwards", [False, True])
def test_filled_gaps_are_told_with_true_shares(filler, backwards):
    rng = np.random.default_rng(0)
    tables = [mixed(rng, 1500).assign(delay=rng.integers(-20, 21, 1500).astype(float)) for _ in range(2)]
    tables[0].loc[:74, "delay"], tables[1].loc[:74, "delay"] = np.nan, filler
    reference, current = tables[::-1] if backwards else tables
    pattern = r"(delay is [\w.-]+)(?: in|\) are) (\S+) of the current data and (\S+) of"
    told = re.findall(pattern, detect(reference, current).summary())
    assert {rule for rule, _, _ in told} & {"delay is missing", f"delay is {filler}"}
    for rule, now, before in told:
        assert_share(now, meets(current, rule).mean())
        assert_share(before, meets(reference, rule).mean())
    assert "gave way" not in detect(reference, current, include_values=False).summary()
    assert "gave way" not in detect(tables[0], tables[1][75:]).summary()


def test_a_described_column_is_given_for_both_samples():
    rng = np.random.default_rng(0)
    reference, current = (pd.DataFrame({"age": rng.uniform(20, top, 900)}) for top in (80, 62))
    current.loc[:19, "age"] = rng.uniform(62, 80, 20)
    for table, rate in ((reference, 0.03), (current, 0.7)):
        table["default"] = np.where(rng.random(900) < np.where(table.age > 60, rate, 0.03), "yes", "no")
    current.loc[::50, "default"] = None
    result = detect(reference, current, describe="default")
    pattern = r"In the (\w+).*, default is (\w+) in (\S+) of these rows and (\S+) elsewhere, gaps aside"
    told = re.findall(pattern, result.summary())[:2]
    for (sample, level, *shares), name, table in zip(told, ("current", "reference"), (current, reference), strict=True):
        inside = result.findings[0].contains(table)
        assert sample == name
        for text, rows in zip(shares, (inside, ~inside), strict=True):
            assert_share(text, (table.default[rows].dropna() == level).mean())


def test_digits_follow_the_spread():
    rng = np.random.default_rng(0)
    reference, current = (pd.DataFrame({"lat": rng.normal(at, 0.002, 300)}) for at in (40.75, 40.758))
    result = detect(*(table.assign(near=table.lat) for table in (reference, current)), describe="near")
    finding = result.findings[0]
    own = {"current": current, "reference": reference}[finding.sample]
    median = own.lat[finding.contains(own)].median()
    assert float(finding.features[0].summary().removeprefix("lat about ")) == pytest.approx(median, abs=2e-4)
    here, elsewhere = map(float, re.search(r"averages (\S+) in these rows and (\S+)", result.summary()).groups())
    assert here != elsewhere
    assert [value_text(v, spread=0.003) for v in (40.75812, 0.0, 1e9 + 0.0121)] == ["40.7581", "0", "1000000000.0121"]
    assert value_text(999.7) == "1000"


@pytest.mark.parametrize("share", [0, 1e-9, 0.00004, 0.00096, 0.001, 0.5, 0.9994, 0.9996, 1 - 1e-7, 1])
def test_a_share_reads_as_none_or_all_only_if_it_is(share):
    assert_share(share_text(share), share)


@pytest.mark.parametrize("moved", [12, 25])
def test_the_effect_size_covers_a_small_finding_with_or_without_an_explanation(moved):
    reference, current = np.random.default_rng(moved).normal(size=(2, 500, 64))
    current[:moved] = current[:moved] / 4 + 0.6
    explained, bare = (detect(reference, current, min_effect=0.02, explain=flag) for flag in (True, False))
    finding = explained.findings[0]
    error = np.sqrt((finding.current_share + finding.reference_share) / 500)
    assert finding.current_share - finding.reference_share <= explained.effect_size < moved / 500 + 3 * error
    assert bare.effect_size == explained.effect_size


def test_long_names_and_levels_are_shortened():
    name, level = "n" * 5000, "v" * 5000
    reference = pd.DataFrame({name: ["a", "b"] * 100, "d" * 5000: "c"})
    current = reference.copy()
    current.iloc[:60] = level
    result = detect(reference, current, describe="d" * 5000)
    assert "vvv…vvv" in result.findings[0].rule
    assert max(map(len, result.summary().splitlines())) < 300


def test_a_ball_within_one_level_does_not_read_as_the_whole_level():
    steps = np.arange(120)
    trips = pd.DataFrame({"carrier": np.array(["AA", "DL", "WN"])[steps % 3], "miles": 100.0 + steps * 37 % 101})
    finding = detect(trips, trips.assign(miles=trips.miles + 500 * (trips.carrier == "WN"))).findings[0]
    ball = replace(finding, rule=None, features=[Feature("carrier", 1.0, "WN", "AA", 1.0)])
    assert "(some of those where carrier is WN)" in ball.summary()


def test_more_gaps_are_not_said_to_have_replaced_a_value_that_is_merely_rarer():
    def flights(seed, delay, cancelled):
        rng = np.random.default_rng(seed)
        minutes = rng.normal(delay, 3, 8000).round()
        return pd.DataFrame({"delay": np.where(rng.random(8000) < cancelled, np.nan, minutes)})

    result = detect(flights(0, -6, 0.02), flights(1, -5.5, 0.04))
    assert "delay is missing" in result.summary()
    assert "turned into gaps" not in result.summary()
