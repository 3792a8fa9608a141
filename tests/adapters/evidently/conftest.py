import os
from importlib.util import find_spec

os.environ["DO_NOT_TRACK"] = "1"
collect_ignore_glob = [] if find_spec("evidently") else ["test_*.py"]
