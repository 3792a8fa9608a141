"""Containers, files and folders as batches of rows."""
