"""Self-contained pages, which need no script."""
