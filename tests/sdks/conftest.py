import pytest


@pytest.fixture(autouse=True)
def plain_shell(monkeypatch, tmp_path_factory):
    # Without cached bytecode, each start of an app spends seconds compiling its SDK.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    for name in ("no_proxy", "NO_PROXY", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    for name in ("ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "OPENAI_API_BASE"):
        monkeypatch.delenv(name, raising=False)
