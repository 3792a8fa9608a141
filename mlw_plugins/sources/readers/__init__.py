"""The readers behind `open_file`. Each gives Arrow tables."""
