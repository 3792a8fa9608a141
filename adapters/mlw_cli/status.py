"""The exit statuses."""

NO_DRIFT, DRIFT, FAILED = 0, 1, 2
