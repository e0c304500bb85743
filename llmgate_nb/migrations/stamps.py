"""Stamps in formats 1 and 2, whose `recipe` is a hash of the recipe's file.

Format 2 added `used`, `app` and `asked`. Either may have `keys`, which is format 3's `recipe`.
"""

import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import product

from ..common.jsontext import Row, fingerprint

_VARIANTS = re.compile(
    r"(?m)^(?P<above>(?:(?:#.*)?\n)*)variants:.*\n(?:(?:(?:#.*)?\n)* .*\n)*(?P<below>(?:(?:#.*)?\n)*)"
)


def is_whole(stamp: Row) -> bool:
    """Whether one run wrote it, and not a merge."""
    parts = [stamp["recipe"], stamp["inputs"], stamp["sources"], stamp.get("cases", "")]
    if stamp["format"] > 1:
        parts += [stamp.get("used", []), stamp.get("app", ""), stamp.get("asked", {})]
    return stamp.get("whole") == fingerprint(parts)


def recipe_hash(stamp: Row, text: str, keys: str) -> str:
    """Its `recipe` in format 3. `text` is today's recipe, and `keys` the hash of that one's keys."""
    text = text.replace("\r\n", "\n")
    texts = [text] if stamp.get("keys") else [text, *_before_variants(text)]
    if stamp["recipe"] in {blake2b(each.encode(), digest_size=12).hexdigest() for each in texts}:
        return keys
    return str(stamp.get("keys") or stamp["recipe"])


def _before_variants(text: str) -> Iterator[str]:
    """What the file may have been before `variants` was added, with some blank lines or comments."""
    if found := _VARIANTS.search(text.removesuffix("\n") + "\n"):
        before, after = found.string[: found.start()], found.string[found.end() :]
        above, below = (found[side].splitlines(keepends=True) for side in ("above", "below"))
        for kept, dropped in product(range(len(above) + 1), range(len(below) + 1)):
            earlier = "".join([before, *above[:kept], *below[dropped:], after])
            yield from (earlier, earlier.removesuffix("\n"))
