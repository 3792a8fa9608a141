"""Threads, the memory budget, progress and compilation."""
