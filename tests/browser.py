"""Pages in headless Chromium.

A test module takes the fixtures with ``browser, page = chromium.browser, chromium.page``, after
``from tests import browser as chromium``.
"""

import shutil

import pytest

PHONE, DESKTOP = 390, 1280
PATIENCE = 240  # Seconds, for a busy machine.

_CLIPPED = r"""(mayScroll) => {
  const found = [], range = document.createRange();
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const boxes = () => [...range.getClientRects()].filter((box) => box.width > 0 && box.height > 0);
  const isCut = (element, lines) => {
    for (let frame = element; frame !== document.documentElement; frame = frame.parentElement) {
      const {overflowX, overflowY} = getComputedStyle(frame), edge = frame.getBoundingClientRect();
      if (mayScroll && ["auto", "scroll"].includes(overflowX)) lines = [edge];
      if (overflowX !== "visible" && lines.some((b) => b.left < edge.left - 1 || b.right > edge.right + 1)) return true;
      // A line's box is taller than its letters.
      const isOutside = (b) => b.top + b.height / 4 < edge.top || b.bottom - b.height / 4 > edge.bottom;
      if (["hidden", "clip"].includes(overflowY) && lines.some(isOutside)) return true;
    }
    return lines.some((b) => b.left + scrollX < -1 || b.right + scrollX > document.documentElement.clientWidth + 1);
  };
  while (walker.nextNode()) {
    const node = walker.currentNode, element = node.parentElement;
    if (!node.data.trim() || !element.checkVisibility({opacityProperty: true, visibilityProperty: true})) continue;
    if (element.closest("#js-plotly-tester")) continue;  // Where Plotly measures text, off the page.
    range.selectNodeContents(node);
    if (isCut(element, boxes())) found.push(node.data.trim());
    for (const number of node.data.matchAll(/(?<!\S)\d[\d.,]*%?(?!\S)/g)) {
      range.setStart(node, number.index);
      range.setEnd(node, number.index + number[0].length);
      if (new Set(boxes().map((box) => Math.round(box.top))).size > 1) found.push(number[0]);
    }
  }
  return found;
}"""


@pytest.fixture(scope="module")
def browser():
    """Not for a whole session: Playwright keeps an event loop running, beside which `asyncio.run` fails."""
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    api.expect.set_options(timeout=1000 * PATIENCE)
    with api.sync_playwright() as playwright:
        # No name resolves, so nothing but a file or a loopback address can be reached.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def page(browser):
    """A page that fails its test on a console error, or on a request for anything but itself."""
    page, problems = browser.new_page(viewport={"width": DESKTOP, "height": 900}), []
    page.set_default_timeout(1000 * PATIENCE)
    own = ("data:", "blob:", "http://127.0.0.1:")
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("request", lambda r: r.is_navigation_request() or r.url.startswith(own) or problems.append(r.url))
    yield page
    page.close()
    assert not problems


def visit(page, path, width=DESKTOP):
    """Open a file in a window of this width."""
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(path.as_uri())


def clipped(page, may_scroll=False):
    """The visible texts that the window or a box around them cuts off, and the numbers that a line's end splits.

    With ``may_scroll``, text is whole if it lies in a box that scrolls sideways and itself fits.
    """
    return page.evaluate(_CLIPPED, may_scroll)


def overflow(page):
    """By how many pixels the page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
