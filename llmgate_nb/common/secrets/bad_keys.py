"""Tell an error about the key or its account, which every other call would meet too."""

import re
from collections.abc import Sequence

# A 403 is about the key only if it says so. A firewall or a filter may give one for a single input.
_ABOUT_THE_KEY = re.compile(
    r"(?i)\bkey\b(?! id)|api_?key|credential|unauthori[sz]ed|authenticat|permission.denied"
    r"|access to (the )?model|country|region|security token|request signature"
)
# Gemini answers a bad key with 400, and Anthropic an empty account.
_BAD_KEY_OR_ACCOUNT = re.compile(
    r"(?i)insufficient.(quota|credits)|(invalid|incorrect|valid).api.key|api.key.expired"
    r"|credit balance is too low|billing.(hard.limit|not.active)|specified API usage limits"
    r"|(organization|account) (has been|is) (disabled|deactivated|suspended)"
)
_FILTERED = re.compile(
    r"(?i)moderat|flagged|content.?(filter|policy|management)|ResponsibleAI|guardrail|invalid_prompt"
    r"|data_inspection_failed|prohibited.content|usage (guidelines|polic)|safety.check"
)
# In the words of the providers' SDKs, for Python and Node. A bare HTTP 401 is not among them:
# it may come from a page or a tool that only one case uses.
_IN_A_CRASH = re.compile(
    r"AuthenticationError: (?:Error code: )?401"  # openai and anthropic, for a refused key
    r"|Missing credentials\. Please pass"  # openai
    r"|The api_key client option must be set"
    r"|_API_KEY environment variable is missing"
    r"|Could not resolve authentication method|credit balance is too low"  # anthropic
    r"|API key not valid|No API key was provided|Missing key inputs argument"  # google-genai
    r"|KeyError: '\w*API_KEY'"  # os.environ[…]
)


def refuses_the_key(status: int, body: str) -> bool:
    """Whether a service's reply means that every call with this key would fail."""
    if status == 403 and _ABOUT_THE_KEY.search(body):
        return True
    return status in (401, 402) or (
        status in (400, 403, 429) and bool(_BAD_KEY_OR_ACCOUNT.search(body))
    )


def is_filtered(status: int, body: str) -> bool:
    """Whether a content filter stopped this one input, and the key is fine."""
    return status in (400, 403, 451) and bool(_FILTERED.search(body))


def key_problem(traceback: Sequence[str]) -> str | None:
    """The line of an app's crash that says that a key is missing or was refused."""
    return next(
        (line.strip(" |") for line in reversed(traceback) if _IN_A_CRASH.search(line)), None
    )
