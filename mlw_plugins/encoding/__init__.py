"""From rows to a float matrix, without regard to which sample a row is from."""
