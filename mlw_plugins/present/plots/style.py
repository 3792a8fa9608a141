"""The look that all figures share, and a layout that no text can disturb."""

from bisect import bisect_left
from typing import TYPE_CHECKING, Any

from mlw_plugins.common.errors import require
from mlw_plugins.common.words import abridged, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#1a1a1a"
FAINT = "#666666"
RULE = "#cccccc"
TEXT_SIZE = 9
# Text that matplotlib must not read as mathematics or pass to TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_MARGIN = 0.3
_FEWEST_CHARACTERS, _MOST_CHARACTERS = 3, 400  # No line holds more.


def tidy(axes: "Axes", keep: tuple[str, ...] = ("left", "bottom")) -> None:
    """Keep only some sides of the frame, and set the colours that a user's dark style would make unreadable."""
    axes.set_facecolor("white")
    axes.grid(False)
    for side, spine in axes.spines.items():
        spine.set(visible=side in keep, color=RULE)
    axes.tick_params(color=RULE, labelcolor=FAINT, labelsize=TEXT_SIZE - 1)


def badge() -> dict[str, Any]:
    """Text properties for a finding's number."""
    circle = {"boxstyle": "circle,pad=0.3", "facecolor": INK, "edgecolor": "white"}
    return {"color": "white", "size": TEXT_SIZE - 1, "weight": "bold", "ha": "center", "va": "center", "bbox": circle}


class Sheet:
    """A figure on which things are placed in inches from the top left, and text is cut to fit.

    It is white, shows in a notebook and leaves pyplot's state alone.
    """

    def __init__(self, width: float, height: float) -> None:
        require("matplotlib", "plot")
        from mlw_plugins.present.plots.figure import DisplayableFigure

        # The stubs lack "none", which keeps a user's layout engine off.
        self.figure = DisplayableFigure((width, height), facecolor="white", layout="none")  # type: ignore[arg-type]
        self.width, self.height = width, height

    def point(self, left: float, top: float) -> tuple[float, float]:
        return left / self.width, 1 - top / self.height

    def axes(self, left: float, top: float, width: float, height: float) -> "Axes":
        return self.figure.add_axes((*self.point(left, top + height), width / self.width, height / self.height))

    def write(
        self,
        left: float,
        middle: float,
        text: str,
        *,
        until: float | None = None,
        size: float = TEXT_SIZE,
        weight: str = "normal",
        colour: str = INK,
    ) -> None:
        """One line that ends at ``until`` or the right margin. It is cut in the middle: figures come last."""
        artist = self.figure.text(*self.point(left, middle), "", size=size, weight=weight, color=colour, **LITERAL)
        room = ((until or self.width - _MARGIN) - left) * self.figure.dpi

        def overflows(line: str) -> bool:
            artist.set_text(line)
            return artist.get_window_extent().width > room

        line = printable(abridged(text, _MOST_CHARACTERS))
        if overflows(line):
            sizes = range(_FEWEST_CHARACTERS, len(line))
            fitting = bisect_left(sizes, True, lo=1, key=lambda size: overflows(abridged(line, size)))
            line = abridged(line, _FEWEST_CHARACTERS + fitting - 1)
        artist.set(text=line, va="center_baseline")
