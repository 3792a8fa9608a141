"""The plain data that users hold."""
