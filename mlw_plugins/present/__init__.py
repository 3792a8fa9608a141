"""One view of a result, drawn as text, a figure or a page."""
