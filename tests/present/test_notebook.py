from html.parser import HTMLParser

import pytest

from mlw_plugins.hosting import share_text, value_text
from tests.present.cases import CASES, LONG_NAME, MARKUP, SECRET, result_of

OWN_TAGS = {"div", "span", "table", "thead", "tbody", "tr", "th", "td", "details", "summary", "ul", "li", "style"}


class Page(HTMLParser):
    def __init__(self, case):
        super().__init__()
        self.opened, self.closed, self.text = [], [], ""
        self.feed(result_of(case)._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.opened.append(tag)

    def handle_endtag(self, tag):
        self.closed.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_the_warnings_and_only_the_findings_are_shown(case):
    result, page = result_of(case), Page(case)
    assert page.text.startswith(result.summary().splitlines()[0])
    assert all(warning in page.text for warning in result.warnings)
    assert page.text.count(" rows like ") == len(result.findings)
    for finding in result.findings:
        assert f"{finding.sample} row {finding.position}" in page.text
        assert f"{share_text(finding.reference_share)} reference {share_text(finding.current_share)} cur" in page.text
    assert sorted(page.opened) == sorted(page.closed)
    assert set(page.opened) <= OWN_TAGS


def test_users_text_stays_text():
    text = Page("table").text
    assert all(written in text for written in (MARKUP, SECRET, "<i>secret-", "<u>empty</u>"))
    assert "mathjax_ignore" in result_of("table")._repr_html_().partition(">")[0]


def test_described_columns_are_shown():
    error = result_of("table").findings[0].described[0]
    figures = f"{value_text(error.current_inside)} in these rows and {value_text(error.current_outside)} elsewhere"
    assert f"In the current data, error averages {figures}" in Page("table").text


def test_withheld_values_stay_out():
    html = result_of("no values")._repr_html_()
    assert "rows like" in html
    assert "secret" not in html
    assert "9876" not in html


def test_what_was_compared_is_named():
    assert f"Compared: {LONG_NAME[:20]}" in Page("table").text.replace(f"{MARKUP}, ", "", 1)
    assert "Compared: 4 values in each row." in Page("no drift").text


def test_a_finding_of_fewer_rows_shows_the_value_elsewhere():
    (fewer,) = (finding for finding in result_of("accounts").findings if finding.direction == "under")
    assert 45 < fewer.features[0].elsewhere < 55
    assert Page("accounts").text.count("Elsewhere") == 1
    assert f"Elsewhere, age is typically {value_text(fewer.features[0].elsewhere)}." in Page("accounts").text


def test_diffuse_drift_is_called_so():
    assert "diffuse" in Page("diffuse").text
    assert "diffuse" not in Page("not explained").text
