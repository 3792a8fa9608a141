from typing import NamedTuple


class Calibration(NamedTuple):
    scale: float

    def p_value(self, s):
        return 1.0


def calibrate(scores, n):
    return Calibration(1.0)
