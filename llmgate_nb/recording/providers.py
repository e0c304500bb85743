"""What we know of the usual providers and frameworks, so that a recipe need not spell it out."""

import re
from typing import NamedTuple

from ..common.secrets import PLACEHOLDER


class Provider(NamedTuple):
    host: str
    keys: tuple[str, ...]  # The variables from which its SDKs read a key. The first is the usual.
    names: tuple[str, ...]  # As in `import openai`, `langchain_openai` or the model `openai:gpt-5`.


PROVIDERS = (
    Provider("api.openai.com", ("OPENAI_API_KEY",), ("openai", "swarm", "gpt")),
    Provider("api.anthropic.com", ("ANTHROPIC_API_KEY",), ("anthropic", "claude")),
    Provider(
        "generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        ("genai", "gemini", "google"),
    ),
    Provider("api.mistral.ai", ("MISTRAL_API_KEY",), ("mistral", "mistralai")),
    Provider("api.cohere.com", ("CO_API_KEY", "COHERE_API_KEY"), ("cohere",)),
    Provider("api.groq.com", ("GROQ_API_KEY",), ("groq",)),
    Provider("api.deepseek.com", ("DEEPSEEK_API_KEY",), ("deepseek",)),
    Provider("api.x.ai", ("XAI_API_KEY",), ("xai",)),
    Provider("openrouter.ai", ("OPENROUTER_API_KEY",), ("openrouter",)),
    Provider("router.huggingface.co", ("HF_TOKEN",), ("InferenceClient", "InferenceClientModel")),
    Provider("api.voyageai.com", ("VOYAGE_API_KEY",), ("voyageai",)),
    Provider("api.tavily.com", ("TAVILY_API_KEY",), ("tavily",)),
)
AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_AWS_HOST = re.compile(r".*\.([a-z]+(?:-[a-z]+)+-\d)\.amazonaws\.com")
_OTHER_KEY_NAMES = {
    "GOOGLE_GEMINI_BASE_URL": "GEMINI_API_KEY",
    "OPENAI_API_BASE": "OPENAI_API_KEY",
    "AZURE_OPENAI_ENDPOINT": "AZURE_OPENAI_API_KEY",
}

# A thread that reports now and then would reach the network at no fixed point of a case.
TELEMETRY_SWITCHES = {
    "DO_NOT_TRACK": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "LANGFUSE_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "False",  # Chroma's.
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "MEM0_TELEMETRY": "False",
    "AGNO_TELEMETRY": "false",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
# Where the Agents SDK reports if the app switches its tracing on in code. The host is the model's.
TELEMETRY_ADDRESSES = ("api.openai.com/v1/traces",)
# Hosts that only take reports. LangSmith's and Langfuse's also give out prompts.
_TELEMETRY_HOST = re.compile(
    r"(?:i|app)\.posthog\.|ingest\.(?:\w+\.)?sentry\.io|\Aapi\.segment\.io|\Atelemetry\.|scarf\.sh"
    r"|\Alogfire-\w+\.pydantic\.|\Aotlp[.-]"
)
# tiktoken downloads a tokenizer from there on first use, and checks its hash.
TOKENIZER_HOST = "openaipublic.blob.core.windows.net"


def key_variables(service: str) -> tuple[str, ...]:
    """For a host, or for a variable: that of the service X_BASE_URL is X_API_KEY."""
    if service in _OTHER_KEY_NAMES:
        return (_OTHER_KEY_NAMES[service],)
    if service.endswith("_BASE_URL"):
        return (f"{service.removesuffix('_BASE_URL')}_API_KEY",)
    if aws_region(service):
        return AWS_KEYS
    return next((provider.keys for provider in PROVIDERS if provider.host == service), ())


def placeholder_for(variable: str) -> str:
    """Hugging Face's client goes by how its key starts."""
    return f"hf_{PLACEHOLDER}" if variable == "HF_TOKEN" else PLACEHOLDER


def aws_region(host: str) -> str | None:
    found = _AWS_HOST.fullmatch(host)
    return found[1] if found else None


def is_telemetry(host: str) -> bool:
    return bool(_TELEMETRY_HOST.search(host))
