"""Print docs/reference.md from the code."""

from argparse import ArgumentParser
from typing import Any

import msgspec

from llmgate_nb.checks.base import Check, check_types, summary
from llmgate_nb.cli.main import parser
from llmgate_nb.common.spec import fields
from llmgate_nb.gate.file import json_schema
from llmgate_nb.recording.recipe import RecipeKeys

SHARED = {*fields(Check), "type", "value_from", "value_file"}


def meanings(properties: dict[str, Any]) -> list[str]:
    rows = [
        f"| `{key}` | {about['description']} |"
        for key, about in properties.items()
        if "description" in about
    ]
    return ["| Key | Meaning |", "|---|---|", *rows, ""]


def arguments(command: ArgumentParser) -> list[Any]:
    return command._actions


def main() -> None:
    schema = json_schema()
    lines = [
        "# Reference",
        "",
        "Made from the code by `make generated`.",
        "",
        "## Keys of a gate",
        "",
    ]
    lines += meanings(schema["properties"])
    lines += [
        "## Keys of every check",
        "",
        "`value_from` and `value_file` go with the types that take a `value`.",
        "",
    ]
    lines += meanings(
        {k: v for k, v in schema["$defs"]["Equals"]["properties"].items() if k in SHARED}
    )
    lines += [
        "## Check types",
        "",
        "| Type | Class in `lg.checks` | Answers yes when | Own keys |",
        "|---|---|---|---|",
    ]
    for name, kind in check_types().items():
        own = ", ".join(f"`{key}`" for key in sorted(set(fields(kind)) - SHARED))
        lines.append(f"| `{name}` | `{kind.__name__}` | {summary(kind)} | {own} |")
    lines += ["", "## Keys of a recipe", ""]
    recipe = msgspec.json.schema(RecipeKeys)["$defs"]
    lines += meanings(recipe["RecipeKeys"]["properties"])
    lines += ["Under `replay`:", ""]
    lines += meanings(recipe["ReplayKeys"]["properties"])
    lines += ["For each of the `variants`:", ""]
    lines += meanings(recipe["VariantKeys"]["properties"])
    lines += ["## Commands"]
    [commands] = (action.choices for action in arguments(parser()) if action.choices)
    for name, command in commands.items():
        lines += ["", f"### llmgate-nb {name}", "", command.description]
        options = [action for action in arguments(command) if action.dest != "help"]
        if options:
            lines += ["", "| Argument | Meaning |", "|---|---|"]
        for action in options:
            values = action.metavar if isinstance(action.metavar, tuple) else [action.metavar]
            spelt = " ".join(filter(None, [*action.option_strings, *values]))
            lines.append(f"| `{spelt}` | {action.help} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
