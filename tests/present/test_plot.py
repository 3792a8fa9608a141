import subprocess
import sys
from dataclasses import replace
from io import BytesIO
from itertools import combinations

import numpy as np
import pytest

from mlw_plugins import MissingExtraError, detect
from mlw_plugins.hosting import share_text
from tests.present.cases import CASES, MARKUP, images, result_of

matplotlib = pytest.importorskip("matplotlib")


def texts(figure):
    return [text.get_text() for text in figure.findobj(matplotlib.text.Text) if text.get_text()]


def null_axes(figure):
    return next(axes for axes in figure.axes if axes.get_xlabel() == "Statistic")


def pictures(figure):
    return [np.asarray(image.get_array()) for axes in figure.axes for image in axes.images]


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_and_only_the_findings_are_shown_and_all_text_fits(case):
    result = result_of(case)
    figure = result.plot()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert result.summary().splitlines()[0] in texts(figure)
    assert sum(" rows like " in text for text in texts(figure)) == len(result.findings)

    labels = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
    boxes = [matplotlib.text.Text.get_window_extent(label) for label in labels if label.get_text()]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_each_finding_has_its_place_and_its_shares():
    result = result_of("ten findings")
    figure, findings = result.plot(), result.findings
    assert len(findings) == 10
    map_axes, _, share_axes = figure.axes
    assert [(text.get_text(), tuple(text.xy)) for text in map_axes.texts] == [
        (str(number), finding.map_point) for number, finding in enumerate(findings, start=1)
    ]
    for bars, sample, colour in zip(
        share_axes.containers, ("reference", "current"), ("#4d4d4d", "#ed0400"), strict=True
    ):
        shares = [getattr(finding, f"{sample}_share") for finding in findings]
        assert [bar.get_width() for bar in bars] == shares
        assert matplotlib.colors.to_hex(bars[0].get_facecolor()) == colour
        assert f"{share_text(shares[0])} {sample}" in texts(figure)


def test_the_map_colours_each_row_by_its_sample():
    result = result_of("one column")
    dots = result.plot().axes[0].collections[0]
    is_red = dots.get_facecolors()[:, 0] > 0.9
    for drawn, points in ((~is_red, result.projection.reference), (is_red, result.projection.current)):
        np.testing.assert_allclose(np.sort(dots.get_offsets()[drawn], axis=0), np.sort(points, axis=0))


def test_diffuse_drift_names_columns_instead():
    result = result_of("diffuse")
    assert result.is_drift
    assert {"No findings: the drift is diffuse", f"column {next(iter(result.features))}"} <= set(texts(result.plot()))


@pytest.mark.parametrize("case", ["no drift", "not explained", "below min_effect"])
def test_nothing_else_is_called_diffuse(case):
    assert not any("diffuse" in text for text in texts(result_of(case).plot()))


@pytest.mark.parametrize(("statistic", "is_broken"), [(0.5, False), (1.5, False), (1e6, True)])
def test_the_null_stays_readable_wherever_the_statistic_lies(statistic, is_broken):
    null = np.linspace(0, 1, 199)
    axes = null_axes(replace(result_of("no drift"), null_distribution=null, statistic=statistic, threshold=0.95).plot())
    (low, high), place = axes.get_xlim(), axes.lines[1].get_xdata()[0]
    assert low < place < high < low + 3
    assert sum(bar.get_height() for bar in axes.patches) == 199
    assert ("//" in texts(axes)) == is_broken
    if is_broken:
        assert (axes.get_xticks()[-1], axes.get_xticklabels()[-1].get_text()) == (place, "1000000")
    else:
        assert place == statistic


def test_users_text_is_drawn_as_written():
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        result_of("table").plot().savefig(page := BytesIO(), format="svg")
    assert MARKUP.replace("<", "&lt;").replace(">", "&gt;") in page.getvalue().decode()


def test_withheld_values_stay_out():
    assert "secret" in str(texts(result_of("table").plot()))
    shown = str(texts(result_of("no values").plot()))
    assert "secret" not in shown
    assert "9876" not in shown
    assert not pictures(detect(*images((8, 10)), include_values=False).plot())


@pytest.mark.parametrize(
    ("shape", "dtype", "shown"),
    [
        ((8, 10), np.float32, (8, 10)),
        ((8, 10, 1), np.uint8, (8, 10)),
        ((1, 8, 10), np.float32, (8, 10)),
        ((8, 10, 3), np.uint8, (8, 10, 3)),
        ((3, 8, 10), np.float32, (8, 10, 3)),
        ((8, 10, 4), np.float32, (8, 10, 3)),
    ],
)
def test_images_become_thumbnails(shape, dtype, shown):
    result = detect(*images(shape, dtype))
    drawn = pictures(result.plot())
    assert [picture.shape for picture in drawn] == [shown] * len(result.findings)
    bright = drawn[[finding.direction for finding in result.findings].index("over")]
    assert 0.69 < bright[:4].min() < bright[:4].max() <= 0.9
    assert bright[4:].max() <= 0.2


def with_row(row):
    result = result_of("images")
    return replace(result, findings=[replace(result.findings[0], row=row)])


def test_standardised_images_with_gaps_are_stretched():
    row = np.linspace(-2, 6, 36).reshape(6, 6)
    row[2, 2] = np.nan
    (picture,) = pictures(with_row(row).plot())
    assert (picture.min(), picture.max()) == (0, 1)


@pytest.mark.parametrize("shape", [(64,), (3, 2), (6, 6, 6), (2, 8, 8, 3)])
def test_other_rows_do_not(shape):
    assert not pictures(with_row(np.zeros(shape)).plot())


def test_a_users_style_does_not_change_the_layout_or_hide_the_text():
    style = {"figure.constrained_layout.use": True, "figure.autolayout": True, "axes.grid": True, "font.size": 20}
    style |= dict.fromkeys(["figure.facecolor", "axes.facecolor"], "black")
    style |= dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color"], "white")
    plain = result_of("table").plot()._repr_png_()
    with matplotlib.rc_context(style):
        assert result_of("table").plot()._repr_png_() == plain


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(MissingExtraError, match="'plot' extra"):
        result_of("no drift").plot()


@pytest.mark.slow
def test_html_needs_no_matplotlib_and_a_figure_no_pyplot():
    code = (
        "import sys, numpy, mlw_plugins; result = mlw_plugins.detect(*numpy.eye(40).reshape(2, 20, 40)); "
        "result._repr_html_(); assert 'matplotlib' not in sys.modules; "
        "result.plot()._repr_png_(); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
