import re
from statistics import fmean

from rapidfuzz import fuzz

WORDS = ["billing", None, re.compile("account")]


def size(text):
    return len(text) + len(WORDS)


def plain(case):
    return fmean([size(case.output)])


def with_a_library(case):
    return fuzz.ratio(case.output, "billing")
