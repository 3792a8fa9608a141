import re

import pytest

from tests import browser as chromium
from tests.browser import DESKTOP, PHONE, clipped, overflow, visit
from tests.present.cases import by_shop, result_of

pytestmark = pytest.mark.slow
browser, page = chromium.browser, chromium.page


def test_the_check_finds_each_way_to_lose_text(page, tmp_path):
    narrow = "width:30px;white-space:nowrap;overflow"
    (tmp_path / "page.html").write_text(
        f"""<!DOCTYPE html><p>whole 12.5%</p><p hidden>unseen</p><p style="margin-left:380px">beyond</p>
        <p style="{narrow}:hidden">cut at the side</p><p style="height:4px;overflow:hidden">cut below</p>
        <p style="{narrow}:auto">in a scrolling box</p><p style="width:20px;overflow-wrap:anywhere">a 123456</p>"""
    )
    visit(page, tmp_path / "page.html", PHONE)
    assert clipped(page) == ["beyond", "cut at the side", "cut below", "in a scrolling box", "123456"]
    assert clipped(page, may_scroll=True) == ["beyond", "cut at the side", "cut below", "123456"]
    assert overflow(page) > 0


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_the_notebook_view_loses_nothing_and_stacks_on_a_phone(page, tmp_path, width):
    views = "".join(result._repr_html_() for result in (result_of("accounts"), by_shop(), result_of("table")))
    (tmp_path / "page.html").write_text(f"<!DOCTYPE html><meta charset=utf-8>{views}", encoding="utf-8")
    visit(page, tmp_path / "page.html", width)
    assert (clipped(page), overflow(page)) == ([], 0)
    words, share = (page.get_by_text(text).first.bounding_box() for text in (re.compile(r"^1\. "), "% reference"))
    assert words["width"] > 300
    assert (share["y"] > words["y"] + words["height"]) == (width == PHONE)
    label = page.locator("td").nth(1).evaluate("cell => getComputedStyle(cell, '::before').content")
    assert ("Reference rows" in label) == (width == PHONE)
