import subprocess
from pathlib import Path

from llmgate_nb.recording.imports import module_hash
from llmgate_nb.recording.stamp import file_hash

from support import write


def whole():
    return module_hash("rules:short", Path()).whole


def test_a_module_that_imports_nothing_of_the_project_has_its_files_hash():
    write("rules.py", "import json, yaml")
    write("scripts/json.py", "")
    assert whole() == file_hash(Path("rules.py"))
    assert module_hash("yaml:load", Path()) is None


def test_it_follows_imports_and_no_other_file():
    write("rules.py", "from shop import limits")
    write("shop/__init__.py", "")
    write("shop/limits.py", "def most():\n    from .units import WORD")
    write("shop/units.py", "WORD = 1")
    before = whole()
    write("shop/app.py", "")
    write("tests/shop/limits.py", "")
    assert whole() == before
    write("shop/units.py", "WORD = 2")
    assert whole() != before
    assert module_hash("rules:short", Path()).alone == file_hash(Path("rules.py"))


def test_what_git_ignores_does_not_count():
    subprocess.run(["git", "init", "--quiet"], check=True)
    write(".gitignore", "scratch/")
    write("rules.py", "import yaml")
    before = whole()
    write("scratch/yaml.py", "")
    assert whole() == before
