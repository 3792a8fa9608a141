import pytest

from tests import browser as chromium
from tests.browser import PHONE, clipped, overflow, visit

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
