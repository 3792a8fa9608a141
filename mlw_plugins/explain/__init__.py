"""Where two samples differ: regions, what sets them apart, and a score for each row and column."""
