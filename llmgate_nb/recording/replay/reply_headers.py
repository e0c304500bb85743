"""Which headers of a service's reply the app gets. A live run and its replay get the same."""

import re

import requests

# A model's other headers say how busy it is and whose account this is.
_OF_A_MODEL = re.compile("content-type|location|x-amzn-errortype|x-amzn-bedrock-.*-token-count")
# Another service may say anything in a header, such as where its next page is. These are left out.
_NOT_NEEDED = re.compile(
    # About the connection, which is not the app's.
    "connection|keep-alive|trailer|upgrade|(?:transfer|content)-encoding|content-length|alt-svc|via"
    # For browsers and caches.
    "|age|vary|expires|pragma|.*cache.*|nel|p3p|report.*|.*-policy.*|access-control-.*|timing-.*"
    "|strict-transport-security|x-(?:frame-options|xss-protection|content-type-options|robots-tag)"
    # New in each reply.
    "|date|server.*|.*-(?:ms|time|timer|runtime)|.*(?:request|trace|correlation|span).*|.*rate-?limit.*"
    "|(?:x-)?(?:cf|envoy|amz-cf|amz-id|served|powered|fastly|akamai|edge|guploader|vercel-id)(?:-.*)?"
    # About the user's account or machine.
    "|.*(?:organi[sz]ation|project|account|forwarded|client-ip|real-ip).*"
)
_OF_A_LIVE_RUN = ("set-cookie", "retry-after", "retry-after-ms", "x-should-retry")
# Cloudflare adds these in front of many providers. No client needs them, and an SDK that puts the
# headers in its result would give another output in a gate, where there are no cookies.
_UNNEEDED_COOKIES = ("__cf_bm=", "_cfuvid=")


def needed_headers(response: requests.Response, *, is_models: bool) -> dict[str, str]:
    """Those that are stored, once their secrets are masked."""
    headers = sorted((name.lower(), value) for name, value in response.headers.items())
    size = [pair for pair in headers if pair[0] == "content-length"]
    return dict(size if response.request.method == "HEAD" else []) | {
        name: value
        for name, value in headers
        if name not in _OF_A_LIVE_RUN
        if (_OF_A_MODEL.fullmatch(name) if is_models else not _NOT_NEEDED.fullmatch(name))
    }


def for_the_live_run(response: requests.Response) -> list[tuple[str, str]]:
    """Those that a replay has no use for, and that are never stored."""
    return [
        (name, value)
        for name in _OF_A_LIVE_RUN
        for value in response.raw.headers.getlist(name)
        if not value.startswith(_UNNEEDED_COOKIES)
    ]
