import pytest

from bot import Bot


@pytest.fixture
def bot(endpoint, capsys, monkeypatch):
    return Bot(endpoint, capsys, monkeypatch)
