"""The error of an export that failed."""


class ExportError(RuntimeError):
    """A server, port or file could not be used. The result is untouched, and can be exported again."""
