from stored_helper import is_kind

import llmgate_nb as lg


@lg.checks.function
def kind(case):
    return is_kind(case.output)


def polite(case):
    return is_kind(case.output)
