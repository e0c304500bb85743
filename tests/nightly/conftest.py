import pytest

from endpoint import verdict
from nights import advisory, outputs
from support import write_gate


@pytest.fixture
def judge(endpoint):
    """A model that fails what is rude, and a gate that asks for little."""
    endpoint.answer = lambda request: verdict("fail" if "Rude" in str(request) else "pass")
    write_gate({"type": "length", "max": 20}, outputs())
    keys = {
        "id": "kind",
        "type": "rubric",
        "criteria": "It is nice.",
        "model": "m",
        "base_url": endpoint.url,
        "retries": 0,
    }
    advisory(keys)
    return keys
