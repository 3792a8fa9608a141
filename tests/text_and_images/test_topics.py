"""Text with no model: the statistic, its level and power, and what a finding says."""

import io
import json
import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Detector, InputError, OnlineDetector, detect, load, monitor, save
from mlw_plugins.compute.topics import topic_log_ratios
from mlw_plugins.encoding.embedding.ngrams import _hashed
from mlw_plugins.explain.phrases import telling_phrases
from tests.text_and_images.made_up import TOPICS, counted_words, messages, new_topic, tables

SMOKE = set(TOPICS["smoke"].split())


def test_the_likelihood_ratio_is_the_product_over_rows():
    is_current = np.random.default_rng(0).random(100) < np.linspace(0.9, 0.1, 100)
    ratios = topic_log_ratios(np.arange(1, 101)[None], np.cumsum(is_current)[None, :, None], 0.3)[0, :, 0]
    for side, (labels, share, prior) in enumerate([(is_current, 0.3, 0.9), (~is_current, 0.7, 0.1)]):
        total = 0.0
        for purity, weight in ((0.95, 0.6), (0.6, 0.25), (0.25, 0.15)):
            for size in (8, 14, 24.5):
                surplus = [purity / (1 + ((rank + 0.5) / size) ** 4) for rank in range(100)]
                chances = [w + (1 - w) * share for w in surplus]
                terms = (
                    p / share if label else (1 - p) / (1 - share) for p, label in zip(chances, labels, strict=True)
                )
                total += prior * weight / 3 * math.prod(terms)
        assert ratios[side] == pytest.approx(math.log(total), abs=1e-3)


def test_texts_share_as_many_hashes_as_n_grams():
    def grams(words):
        runs = {f" {word} "[at : at + 4] for word in words for at in range(len(word) - 1)}
        return runs | {(word,) for word in words} | set(pairwise(words))

    texts = ["Top-up my CARD, please!", "my card to top up", "", "a cardigan", "支付失败 card"]
    words = ["top up my card please", "my card to top up", "", "a cardigan", "支 付 失 败 card"]
    expected = [[len(grams(a.split()) & grams(b.split())) for a in words] for b in words]
    hashed = [set(row.indices) for row in _hashed(texts, ())]
    assert [[len(a & b) for a in hashed] for b in hashed] == expected


def test_phrases_are_whole_and_never_luck():
    rng = np.random.default_rng(0)
    usual = messages(rng, 400)
    assert telling_phrases([f"Can I use Apple Pay? {text}" for text in usual[:20]], usual[20:])[0] in (
        "can i use",
        "i use apple",
        "use apple pay",
    )
    assert [telling_phrases(usual[at : at + 20], usual[200:]) for at in range(0, 200, 20)] == [[]] * 10


def test_a_list_of_strings():
    reference, current = new_topic()
    (finding,) = (result := detect(reference, current)).findings
    assert finding.contains(current).tolist() == [True] * 20 + [False] * 130
    assert finding.contains(messages(np.random.default_rng(5), 20, ["smoke"])).mean() >= 0.9
    assert [example.text for example in finding.examples] == [current[each.position] for each in finding.examples]
    assert len({each.position for each in finding.examples if each.position < 20}) == 5
    assert len(finding.phrases) >= 3
    assert all(set(phrase.split()) <= SMOKE for phrase in finding.phrases)
    assert f"row {finding.position} (“{current[finding.position]}”)" in result.summary()
    assert "column" not in result.summary()
    assert json.loads(json.dumps(result.to_dict()))["findings"][0]["phrases"] == finding.phrases


def test_distinct_topics_are_distinct_findings():
    reference, current = new_topic(topics=("smoke", "garden"))
    held = sorted(np.flatnonzero(finding.contains(current)).tolist() for finding in detect(reference, current).findings)
    assert held == [list(range(20)), list(range(20, 40))]


def test_a_topic_that_vanished():
    finding = detect(*new_topic(new=25)[::-1]).findings[0]
    assert (finding.sample, finding.direction, finding.position < 25) == ("reference", "under", True)


def test_beside_other_columns_the_text_is_named():
    result = detect(*tables())
    assert result.column_tests.drifted == ["message"]
    assert result.column_tests["message"].effect_size == pytest.approx(20 / 150, abs=0.02)
    assert result.findings[0].position < 20
    assert [warning.code for warning in result.warnings if "message" in warning] == ["text"]
    assert not detect(*tables(), column_types={"message": "form"}).is_drift


def test_another_columns_drift_is_not_blamed_on_the_text():
    reference, current = tables(new=0)
    result = detect(reference, current.assign(age=current["age"].mask(current.index < 30, 99.0)))
    assert result.column_tests.drifted == ["age"]
    assert (result.findings[0].phrases, result.findings[0].examples) == ([], [])


@pytest.mark.parametrize("options", [{"method": "mlw"}, {"given": ["plan"]}, {"approximate": True}], ids=str)
def test_other_forms_of_the_test(options):
    reference, current = (table[["message", *options.get("given", [])]] for table in tables(new=40))
    finding = detect(reference, current, **options).findings[0]
    assert finding.position < 40
    assert set(finding.phrases[0].split()) <= SMOKE


def test_the_users_own_embedding_is_never_shown():
    reference, current = tables()
    result = detect(reference, current, preprocess=counted_words)
    assert (result.features, dict(result.column_tests), result.findings[0].features) == ({}, {}, [])
    assert f"“{current['message'][result.findings[0].position]}”" in result.summary()
    assert "column" not in result.summary()
    assert len(result.column_tests.coordinates) == 60

    def spread(table):
        return pd.DataFrame(counted_words(table)).add_prefix("e").assign(age=table["age"])

    assert list(detect(reference, current, preprocess=spread).column_tests) == ["age"]


def test_withheld_values_leave_no_word():
    result = detect(*tables(), include_values=False)
    shown = json.dumps(result.to_dict()) + result._repr_html_()
    assert "set apart by message" in result.summary()
    assert [word for word in SMOKE if word in shown] == []


def test_awkward_cells():
    reference, current = new_topic()
    odd = [None, np.nan, "", "  ", "🔥🔥", "\ud800", "\x1b[2J</script>", 7, "word " * 200_000]
    result = detect([*reference, *odd], [*current, *odd])
    assert result.findings[0].contains(current)[:20].mean() >= 0.75
    assert "long-text" in [warning.code for warning in result.warnings]
    hostile = detect(reference, [f"\x1b[2J<b>{text}" if at < 20 else text for at, text in enumerate(current)])
    assert "\x1b" not in hostile.summary()
    assert "<b>" not in hostile._repr_html_()


def test_ids_and_dates_within_texts_are_no_drift():
    texts = new_topic()[0]
    assert not detect(
        *([f"{text} 2024-0{k}-1{k} order {k}{at:03}" for at, text in enumerate(texts)] for k in (1, 2))
    ).is_drift


def logs(seed, statuses, layout):
    """Each order has three lines, and each sample its own day, batch and orders."""
    rng, day = np.random.default_rng(0), pd.Timestamp(2024, 3, 1 + 9 * seed)
    times = day + pd.to_timedelta(3600 * seed + rng.integers(3000, size=300), unit="s")
    pages = rng.choice(["cart", "search", "login"], 300)
    return [
        time.strftime(layout).format(page=page, status=status, order=1000 * seed + 1000 + at // 3, batch=seed + 11)
        for at, (time, page, status) in enumerate(zip(times, pages, rng.choice(statuses, 300), strict=True))
    ]


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%dT%H:%M:%SZ request to {page} returned status {status} for invoice {order}",
        '[%d/%b/%Y:%H:%M:%S +0000] "GET /{page}/{order} HTTP/1.1" {status} 512',
        "%b %d %H:%M:%S batch {batch} failed with E{status} at {page} for ticket {order}",
    ],
)
def test_a_code_in_a_log_line_is_compared_and_its_ids_are_not(layout):
    usual = [200] * 9 + [404]
    assert not detect(logs(0, usual, layout), logs(1, usual, layout), explain=False).is_drift
    assert detect(logs(0, usual, layout), logs(1, [*usual, 500, 500], layout), explain=False).is_drift


def test_new_gaps_are_a_rule():
    reference, current = tables(new=0)
    finding = detect(reference, current.assign(message=current["message"].mask(current.index < 40, ""))).findings[0]
    assert (finding.rule, finding.to_sql() is not None) == ("message is missing", True)


def test_a_script_without_spaces():
    rng = np.random.default_rng(0)

    def texts(size, words):
        return ["".join(rng.choice(words, 3)) + "".join(rng.choice(list("的我了是在请吗呢"), 4)) for _ in range(size)]

    usual = ["包裹", "快递", "地址", "发票", "付款", "密码", "登录", "尺码"]
    reference, current = texts(150, usual), [*texts(20, ["冒烟", "火花"]), *texts(130, usual)]
    finding = detect(*(pd.DataFrame({"x": 1.0, "text": rows}) for rows in (reference, current))).findings[0]
    assert set(finding.phrases[:2]) == {"冒烟", "火花"}


def test_equal_texts_and_jobs():
    reference, current = new_topic(new=6)
    assert detect(reference, reference).p_value > 0.5
    assert detect(*[["one and the same"] * 30] * 2, column_types={0: "text"}).p_value == 1
    assert detect(reference, current, n_jobs=1).to_dict() == detect(reference, current, n_jobs=2).to_dict()


def test_a_saved_detector_and_result():
    reference, current = tables()
    save([detector := Detector(reference), result := detector.detect(current)], file := io.BytesIO())
    again, loaded = load(file)
    assert again.detect(current).to_dict() == loaded.to_dict() == result.to_dict()
    assert (loaded.findings[0].contains(current) == result.findings[0].contains(current)).all()


def test_a_timeline_follows_the_topic():
    reference, current = new_topic(size=100)
    timeline = monitor([*reference, *messages(np.random.default_rng(1), 100), *current], window=100)
    assert [window.number for window in timeline.alarms] == [2]
    assert timeline.regions[0].shares.tolist() == [0, 0, 0.2]
    assert timeline.regions[0].name.startswith("about “")


def test_what_cannot_work_says_so():
    reference, current = tables(size=250)
    with pytest.raises(InputError, match="only in batches"):
        OnlineDetector(reference, ert=100, window_size=10, column_types={"message": "text"})
    with pytest.raises(InputError, match="need a model"):
        detect(reference, current, column_types={"message": "image"})
    with pytest.raises(InputError, match="embed='dinov2'"):
        detect(*([f"photos/{k}{at}.png" for at in range(40)] for k in "ab"))
    with pytest.raises(InputError, match="preprocess"):
        detect(reference, current, embed=counted_words)


@pytest.mark.slow
def test_level_and_power():
    """Rows come sorted, so a vocabulary or a tie-break that depended on position would raise false alarms."""

    def alarms(count, new, **options):
        pairs = (map(sorted, new_topic(seed, 100, new)) for seed in range(count))
        return sum(detect(*pair, explain=False, n_jobs=1, **options).is_drift for pair in pairs)

    assert 27 <= alarms(100, 0, alpha=0.4, n_permutations=24) <= 53  # 40, with a standard deviation of 4.9.
    assert alarms(12, 10) >= 10


@pytest.mark.slow
def test_a_topic_beyond_the_usual():
    rng = np.random.default_rng(0)
    texts = [*messages(rng, 1260), *messages(rng, 20, ["smoke"]), *messages(rng, 40)]
    timeline = monitor(texts, window=60, reference=20, usual_variation=True)
    assert timeline.windows[21].is_drift
    assert timeline.regions[0].shares[21] == pytest.approx(1 / 3, abs=0.04)
