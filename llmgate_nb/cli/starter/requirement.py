"""What `init --install` names, in a form to which pip lets an extra be added."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from ...common.errors import LlmgateError, warn
from ...common.files import relative

_EXTRAS = r"(?:\[(?P<extras>[\w\s,.-]*)\])?"
_URL = re.compile(r"(?:[a-z][a-z0-9+]+://|file:)\S+")
_NAMED = re.compile(rf"(?P<name>[A-Za-z][\w.-]*) *{_EXTRAS} *(?P<rest>[<>=!~(;@].*)?")
_PATH = re.compile(rf"(?P<path>[^-].*?){_EXTRAS}")
_ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar")


class Requirement(NamedTuple):
    """The extras go between `name`, which may be a path, and `rest`, a version or an address."""

    name: str
    extras: tuple[str, ...] = ()
    rest: str = ""

    def for_shell(self, *more: str) -> str:
        extras = ",".join(dict.fromkeys([*self.extras, *more]))
        brackets = f"[{extras}]" if extras else ""
        return shlex.quote(f"{self.name}{brackets}{self.rest}")


def read_requirement(spec: str, top: Path) -> Requirement:
    """`top` is the repository's top folder, where the workflows run pip."""
    spec = spec.strip()
    if _URL.fullmatch(spec):
        return Requirement("llmgate-nb", rest=f" @ {spec}")
    named, local = _NAMED.fullmatch(spec), _PATH.fullmatch(spec)
    if named and not named["name"].endswith(_ARCHIVES):
        rest = named["rest"] or ""
        if not rest.startswith("@"):
            return Requirement(named["name"], _extras(named), rest)
        if _URL.fullmatch(address := rest[1:].strip()):
            return Requirement(named["name"], _extras(named), f" @ {address}")
    elif local and _is_a_path(local["path"]):
        return Requirement(_from_top(local["path"], top), _extras(local))
    raise LlmgateError(
        f"--install {spec}: pip would not take that. Give a folder such as ./vendor/llmgate-nb, "
        "a wheel, an address such as git+https://HOST/REPO@COMMIT, or llmgate-nb==VERSION"
    )


def _extras(match: re.Match[str]) -> tuple[str, ...]:
    return tuple(re.findall(r"[\w.-]+", match["extras"] or ""))


def _is_a_path(text: str) -> bool:
    if re.match(r"[^/\\]+@[^/\\]+:", text):  # git's short form of an SSH address.
        return False
    return text.startswith(".") or text.endswith(_ARCHIVES) or bool(re.search(r"[/\\]", text))


def _from_top(text: str, top: Path) -> str:
    path = Path(text).expanduser()
    if (top / path).exists() or not path.exists():
        path = top / path
    name = relative(path, top)
    is_outside = not path.resolve().is_relative_to(top.resolve())
    if is_outside or not path.exists():
        warn(f"{text} is not in the repository, so CI must fetch it before it installs.")
    if is_outside and Path(text).is_absolute():
        return Path(text).as_posix()
    return name if name.partition("/")[0] in (".", "..") else f"./{name}"
