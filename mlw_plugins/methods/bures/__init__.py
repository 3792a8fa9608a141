"""The max-sliced Bures test."""
