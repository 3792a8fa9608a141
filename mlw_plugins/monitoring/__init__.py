"""Drift over time: a table cut into windows, and a stream taken one row at a time."""
