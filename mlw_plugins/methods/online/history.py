"""The features of a stream's latest rows, in order and in bounded memory."""

import numpy as np

MOST_NEW_ROWS = 512


class History:
    """The buffer has room to spare, so that the rows are contiguous and yet are seldom moved."""

    def __init__(self, capacity: int, features: np.ndarray) -> None:
        self._capacity, self._end = capacity, len(features)
        self._buffer = np.empty((capacity + 2 * MOST_NEW_ROWS, features.shape[1]), np.int16)
        self._buffer[: self._end] = features

    @property
    def kept(self) -> np.ndarray:
        return self._buffer[max(0, self._end - self._capacity) : self._end]

    def extend(self, features: np.ndarray) -> np.ndarray:
        """Add up to `MOST_NEW_ROWS` rows, and return a view of the kept rows followed by these."""
        if self._end + len(features) > len(self._buffer):
            self._buffer[: self._capacity] = self.kept
            self._end = self._capacity
        start, stop = max(0, self._end - self._capacity), self._end + len(features)
        self._buffer[self._end : stop], self._end = features, stop
        return self._buffer[start:stop]
