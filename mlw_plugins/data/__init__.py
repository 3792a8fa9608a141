"""Arrays, tables and files, turned into a float matrix without regard to which sample a row is from."""
