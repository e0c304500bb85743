from pathlib import Path


def answer(case):
    return Path(__file__).with_name("greeting.txt").read_text("utf-8")
