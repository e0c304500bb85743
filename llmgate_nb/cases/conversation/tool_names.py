"""A tool's name as a check gives it, where `*` stands for any characters."""


def name_fits(pattern: str, name: str) -> bool:
    """If `name` is a pattern too, whether `pattern` covers all that it does."""
    if "*" not in pattern:
        return pattern == name
    first, *middle, last = pattern.split("*")
    if not name.startswith(first):
        return False
    rest = name.removeprefix(first)
    for piece in filter(None, middle):
        _, found, rest = rest.partition(piece)
        if not found:
            return False
    return rest.endswith(last)


def names_overlap(one: str, other: str) -> bool:
    """Whether some name fits both patterns."""
    if "*" not in one or "*" not in other:
        return name_fits(one, other) or name_fits(other, one)
    start, longer_start = sorted((name.partition("*")[0] for name in (one, other)), key=len)
    end, longer_end = sorted((name.rpartition("*")[2] for name in (one, other)), key=len)
    return longer_start.startswith(start) and longer_end.endswith(end)
