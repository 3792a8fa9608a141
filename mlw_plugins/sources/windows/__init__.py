"""Rows cut into windows, by count or by time."""
