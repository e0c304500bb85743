"""The command `init`: copy the starter files into a project."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path

from ...common.files import naming, notebooks_folder, read_text, write_atomically
from .wheel import constraints, wheel

_PLACES = {
    "app.record.yaml": "recordings",
    "app.inputs.jsonl": "recordings",
    "app.txt": "prompts",
    "app.ipynb": "notebooks",
    "llmgate-nightly.yml": ".github/workflows",
    "llmgate.yml": ".github/workflows",
    "llmgate-record.yml": ".github/workflows",
}
_VENDORED = ".github/llmgate-nb"
_IGNORED = (".llmgate/", ".ipynb_checkpoints/", "__pycache__/")
_NEXT = """
Next:
  1. Put your inputs in recordings/app.inputs.jsonl, and name your app in recordings/app.record.yaml.
  2. llmgate-nb record recordings/app.record.yaml
  3. Choose checks and export them in notebooks/app.ipynb.
  4. llmgate-nb gate exports/app.gate.yaml
  5. Commit, and in the branch's rules on GitHub require the check `gate`."""


def init(options: Namespace) -> int:
    folder: Path = options.folder
    for name, content in _files(options.install).items():
        path = folder / name
        if path.exists() or path.is_symlink():
            print(f"kept   {name}")
        else:
            write_atomically(path, content)
            print(f"wrote  {name}")
    ignore = folder / ".gitignore"
    had = read_text(ignore, ignore) if ignore.exists() else ""
    if missing := [line for line in _IGNORED if line not in had.splitlines()]:
        with naming(ignore), ignore.open("a", encoding="utf-8") as file:
            if had and not had.endswith("\n"):
                file.write("\n")
            file.writelines(f"{line}\n" for line in missing)
        print("added  lines to .gitignore")
    print(_NEXT)
    return 0


def _files(install: str | None) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {"exports/.gitkeep": ""}
    if install is None:
        name, content = wheel()
        files |= {f"{_VENDORED}/{name}": content, f"{_VENDORED}/constraints.txt": constraints()}
        line, extra = f'-c {_VENDORED}/constraints.txt "./{_VENDORED}/{name}', '"'
        plain, with_extra = line + extra, line + "[{}]" + extra
    else:
        plain, with_extra = shlex.quote(install), shlex.quote(f"llmgate-nb[{{}}] @ {install}")
    slots = {"INSTALL": plain, "PYTHON": "{}.{}".format(*sys.version_info)}
    slots |= {
        f"INSTALL_{extra.upper()}": with_extra.replace("{}", extra) for extra in ("endpoint", "lab")
    }
    for name, place in _PLACES.items():
        text = read_text(Path(__file__).with_name(name), name)
        for slot, value in slots.items():
            text = text.replace(f"@{slot}@", value)
        files[f"{place}/{name}"] = text
    for name in ("gate.ipynb", "nightly.ipynb"):
        files[f"notebooks/{name}"] = (notebooks_folder() / name).read_bytes()
    return files
