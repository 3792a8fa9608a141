"""A short name for any value that JSON can hold."""

import hashlib
import json
from typing import Any


def short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:20]
