"""The command `advise`."""

from argparse import Namespace
from contextlib import ExitStack

from ..common.errors import one_line
from ..common.files import relative
from ..review.advice import asking
from ..review.git import checked_out


def advise(options: Namespace) -> int:
    chosen = asking.Options(options.repeats, options.concurrency, options.max_calls, options.reuse)
    with ExitStack() as stack:
        base = None
        if options.base:
            top, copy = stack.enter_context(checked_out(options.base))
            earlier = copy / relative(options.gate, top)
            base = earlier if earlier.exists() else None
        lines, is_complete = asking.advise(options.gate, base, chosen)
    print("\n".join(map(one_line, lines)))
    return 0 if is_complete else 2
