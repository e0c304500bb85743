"""Print the JSON Schema of gate files, for an editor's completion."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(options: argparse.Namespace) -> int:
    from ..gate.file import json_schema

    print(json.dumps(json_schema(), indent=2))
    return 0
