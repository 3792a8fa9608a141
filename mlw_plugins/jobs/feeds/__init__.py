"""A job's source, as rows in time: a cheap survey of all of them, and the rows of the windows that it needs."""
