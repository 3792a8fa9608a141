"""The statistic of a sliding window, and its threshold."""
