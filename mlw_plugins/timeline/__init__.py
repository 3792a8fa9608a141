"""The one walk over windows: cut the rows, check each load, judge it, and follow incidents."""
