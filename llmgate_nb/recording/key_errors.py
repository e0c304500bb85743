"""Tell a crash for want of a key, which every other case would meet too."""

import re

from .apps import CommandFailed

# In the words of the providers' SDKs, for Python and Node. A bare HTTP 401 is not among them:
# it may come from a page or a tool that only one case uses.
_NO_KEY = re.compile(
    r"AuthenticationError: (?:Error code: )?401"  # openai and anthropic, for a refused key
    r"|Missing credentials\. Please pass"  # openai
    r"|The api_key client option must be set"
    r"|_API_KEY environment variable is missing"
    r"|Could not resolve authentication method"  # anthropic
    r"|API key not valid|No API key was provided|Missing key inputs argument"  # google-genai
    r"|KeyError: '\w*API_KEY'"  # os.environ[…]
)


def key_problem(error: BaseException) -> str | None:
    """The line that says that a key is missing or was refused, if the app's crash has one."""
    for text in _texts(error):
        for line in reversed(text.splitlines()):
            if _NO_KEY.search(line):
                return line.strip()
    return None


def _texts(error: BaseException) -> list[str]:
    """A framework may wrap the SDK's error, and a task group may hold several."""
    if isinstance(error, CommandFailed):
        return [error.stderr]
    texts, errors = [], [error]
    for each in errors:
        texts.append(f"{type(each).__name__}: {each}")
        inner = list(each.exceptions) if isinstance(each, BaseExceptionGroup) else []
        if each.__cause__:
            inner.append(each.__cause__)
        errors += [other for other in inner if other not in errors]
    return texts
