"""Conversions that have a name."""

from typing import NamedTuple


class Unit(NamedTuple):
    factor: float
    offset: float
    words: str


def _both_ways(factor: float, offset: float, source: str, target: str) -> tuple[Unit, Unit]:
    back = Unit(1 / factor, -offset / factor + 0.0, f"from {target} to {source}")
    return Unit(factor, offset, f"from {source} to {target}"), back


# A factor stands for many conversions. The words give a familiar one, and a sentence says "as from".
UNITS = (
    Unit(-1.0, 0.0, "from a flipped sign"),
    *_both_ways(1.609344, 0.0, "miles", "kilometres"),
    *_both_ways(1.852, 0.0, "nautical miles", "kilometres"),
    *_both_ways(2.20462262, 0.0, "kilograms", "pounds"),
    *_both_ways(2.54, 0.0, "inches", "centimetres"),
    *_both_ways(1 / 0.3048, 0.0, "metres", "feet"),
    *_both_ways(3.6, 0.0, "metres a second", "kilometres an hour"),
    *_both_ways(3.785411784, 0.0, "gallons", "litres"),
    *_both_ways(7.0, 0.0, "weeks", "days"),
    *_both_ways(10.0, 0.0, "whole units", "tenths"),
    *_both_ways(12.0, 0.0, "years", "months"),
    *_both_ways(24.0, 0.0, "days", "hours"),
    *_both_ways(60.0, 0.0, "minutes", "seconds"),
    *_both_ways(100.0, 0.0, "whole units", "cents or per cent"),
    *_both_ways(1000.0, 0.0, "whole units", "thousandths"),
    *_both_ways(1024.0, 0.0, "kibibytes", "bytes"),
    *_both_ways(3600.0, 0.0, "hours", "seconds"),
    *_both_ways(86_400.0, 0.0, "days", "seconds"),
    *_both_ways(1e6, 0.0, "whole units", "millionths"),
    *_both_ways(1.8, 32.0, "Celsius", "Fahrenheit"),
    *_both_ways(1.0, 273.15, "Celsius", "kelvins"),
)

AS_WRITTEN = 4e-4  # Code holds a conversion to about four digits, such as 1.609 or 2.205.
_WIDEST = 0.06  # With less certainty than this, some unit or other would always be near.


def unit_of(factor: float, offset: float, doubt: float) -> Unit | None:
    """The only unit within a relative ``doubt`` of these parameters, if there is one."""
    doubt = max(doubt, AS_WRITTEN)
    near = [
        unit
        for unit in UNITS
        if abs(factor - unit.factor) <= doubt * abs(unit.factor)
        and abs(offset - unit.offset) <= doubt * abs(unit.offset)
    ]
    return near[0] if len(near) == 1 and doubt <= _WIDEST else None


def shortest(value: float, doubt: float) -> float:
    """The number with the fewest digits within ``doubt`` of this one."""
    return next((short for digits in range(16) if abs((short := float(f"{value:.{digits}e}")) - value) <= doubt), value)
