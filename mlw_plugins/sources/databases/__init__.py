"""Rows that an engine holds: a database through SQLAlchemy, or Spark."""
