"""Batch, windowed and online detection, each wired from the steps below."""
