"""The app as a function, a command or a URL. Each gives the columns that one call adds to a case."""

import os
import subprocess
from collections.abc import Callable, Mapping
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from ..cases.case import Case, to_row
from ..common.errors import LlmgateError
from ..common.files import ENCODING
from ..common.jsontext import Row, encode
from .function_app import answer_columns, function_app
from .recipe import Recipe

App = Callable[[Case], Row]


class Unusable(LlmgateError):
    """No call can succeed, so recording stops. Any other exception is a crash on one case."""


class CommandFailed(LlmgateError):
    """A crash of a command, with all that it wrote to standard error."""

    def __init__(self, problem: str, stderr: bytes | None, *, hung: bool = False) -> None:
        super().__init__(problem)
        self.stderr = (stderr or b"").decode(errors="replace")
        self.hung = hung


def function(recipe: Recipe) -> App:
    keys = recipe.keys
    return function_app(str(keys.function), recipe.folder, keys.returns, keys.timeout)


def command(
    recipe: Recipe,
    environment: Mapping[str, str] = os.environ,
    start: Callable[..., "subprocess.CompletedProcess[bytes]"] = subprocess.run,
) -> App:
    line = recipe.keys.command or ""

    def ask(case: Case) -> Row:
        try:
            run = start(
                line,
                shell=isinstance(line, str),
                cwd=recipe.folder,
                input=_sent(case),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=recipe.keys.timeout,
                env={"PYTHONUTF8": "1", **environment},
            )
        except subprocess.TimeoutExpired as error:
            problem = f"the command timed out after {error.timeout:g} s"
            raise CommandFailed(problem, error.stderr, hung=True) from None
        except OSError as error:
            raise Unusable(f"the command cannot be started: {error}") from None
        if run.returncode:
            said = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            problem = f"the command exited with {run.returncode}: {said}"
            # These are the shell's codes for a program that is absent or not executable.
            if run.returncode in (126, 127, 9009):
                raise Unusable(problem)
            raise CommandFailed(problem, run.stderr)
        printed = run.stdout.decode(ENCODING).replace(os.linesep, "\n")
        return answer_columns(recipe.keys.returns, printed.removesuffix("\n"))

    return ask


def url(recipe: Recipe) -> App:
    keys, reached = recipe.keys, False
    if unset := [name for name in keys.headers_env.values() if not os.environ.get(name)]:
        raise Unusable(f"set {unset[0]}, which `headers_env` names")

    def ask(case: Case) -> Row:
        nonlocal reached
        request = Request(str(keys.url), _sent(case), {"Content-Type": "application/json"})
        for header, name in keys.headers_env.items():
            request.add_unredirected_header(header, os.environ[name].strip())
        try:
            with urlopen(request, timeout=keys.timeout) as response:
                if response.url != request.full_url:
                    raise Unusable(
                        f"{keys.url} redirects to {response.url}, which drops the case; name that address"
                    )
                body = response.read().decode(response.headers.get_content_charset(ENCODING))
        except HTTPError as error:
            is_set_up_wrong = not reached and error.code in (307, 308, 401, 403, 404, 405)
            kind = Unusable if is_set_up_wrong else LlmgateError
            raise kind(f"{keys.url} answered HTTP {error.code}") from None
        except (URLError, HTTPException) as error:
            kind = LlmgateError if reached or isinstance(error, HTTPException) else Unusable
            raise kind(f"{keys.url} cannot be reached: {getattr(error, 'reason', error)}") from None
        reached = True
        return answer_columns(recipe.keys.returns, body)

    return ask


def _sent(case: Case) -> bytes:
    return encode({key: cell for key, cell in to_row(case).items() if key != "output"}) + b"\n"
