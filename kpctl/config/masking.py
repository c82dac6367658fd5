"""Show a setting without its secret."""

import re
from typing import Any

MASK = "********"
_SECRET_NAME = re.compile(
    r"password|passphrase|secret|key\.pem|token$|user\.info|oauthbearer\.config|authorization"
    r"|api.?key|headers$",
    re.IGNORECASE,
)
# An address's user and password, whatever characters they hold, and a URL's query.
_SECRET_IN_URL = re.compile(r"(?<=://).*(?=@)|^[^:/@]*:(?!//).*(?=@)|(?<=\?)\w+=[^\s,]*")


def masked(name: str, value: Any) -> Any:
    if _SECRET_NAME.search(name):
        return MASK
    if isinstance(value, dict):
        return {key: masked(key, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [masked(name, inner) for inner in value]
    return _SECRET_IN_URL.sub(MASK, value) if isinstance(value, str) else value
