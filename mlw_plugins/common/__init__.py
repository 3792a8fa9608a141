"""Errors, checks on options, and values as text."""
