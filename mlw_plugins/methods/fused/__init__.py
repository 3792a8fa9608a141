"""The default test, and its kinds of evidence."""
