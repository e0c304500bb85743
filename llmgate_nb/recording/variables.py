"""Which environment variables hold credentials."""

import re

_SURELY_SECRET = re.compile(r"(?i)(?:API_?KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)\Z")
_MAYBE_SECRET = re.compile(r"(?i)(?:KEY|AUTH)\Z")  # Such as SORT_KEY.


def may_name_a_secret(name: str) -> bool:
    return bool(_SURELY_SECRET.search(name) or _MAYBE_SECRET.search(name))


def is_secret(name: str, value: str) -> bool:
    if _MAYBE_SECRET.search(name) and not _SURELY_SECRET.search(name):
        return len(value) >= 12 and any(map(str.isdigit, value))
    return len(value) >= 8 and bool(_SURELY_SECRET.search(name))
