"""This installation as a wheel. The package is not on PyPI, and a fork's CI has no key to a private repository."""

import io
import re
from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib.metadata import distribution, version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from ...common.files import notebooks_folder

_WHEEL = "Wheel-Version: 1.0\nGenerator: llmgate-nb\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def wheel() -> tuple[str, bytes]:
    """Its name and content, without the demo's data."""
    package, installed = Path(__file__).parents[2], distribution("llmgate-nb")
    stem = f"llmgate_nb-{installed.version}"
    files = {}
    for path in sorted(package.rglob("*")):
        place = path.relative_to(package)
        if path.is_file() and "__pycache__" not in place.parts and place.parts[0] != "notebooks":
            files[f"llmgate_nb/{place.as_posix()}"] = path.read_bytes()
    for path in sorted(notebooks_folder().glob("*.ipynb")):
        files[f"llmgate_nb/notebooks/{path.name}"] = path.read_bytes()
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        if text := installed.read_text(name):
            files[f"{stem}.dist-info/{name}"] = text.encode()
    files[f"{stem}.dist-info/WHEEL"] = _WHEEL.encode()
    record = f"{stem}.dist-info/RECORD"
    rows = [
        f"{name},sha256={urlsafe_b64encode(sha256(data).digest()).decode().rstrip('=')},{len(data)}\n"
        for name, data in files.items()
    ]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()
    with ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", packed.getvalue()


def constraints() -> str:
    """The versions here of the libraries that decide a verdict, so that CI gives the same one."""
    needed = (line for line in distribution("llmgate-nb").requires or () if "extra" not in line)
    return "".join(
        f"{name}=={version(name)}\n" for line in needed for name in re.findall(r"^[\w.-]+", line)
    )
