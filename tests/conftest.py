import pytest
from hypothesis import settings

from endpoint import Endpoint

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test runs in an empty folder, and can reach no model by accident."""
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server
