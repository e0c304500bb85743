"""Import papermill as the base install would, whatever else is installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# papermill and jsonschema load these if they can, for cloud storage and for formats that no
# notebook has. Beside JupyterLab that takes two seconds.
_OPTIONS = "pyarrow boto3 azure gcsfs github black rfc3987_syntax isoduration"


@contextmanager
def without_options() -> Iterator[None]:
    before = set(sys.modules)
    hidden = [name for name in _OPTIONS.split() if name not in before]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        # A user's check that imports jsonschema must get it whole.
        lean = [
            name for name in sys.modules.keys() - before if name.partition(".")[0] == "jsonschema"
        ]
        for name in hidden + lean:
            del sys.modules[name]
