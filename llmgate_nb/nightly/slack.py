"""A short message for Slack. It holds ids and counts, and never a case's text."""

import os
from typing import Any

from ..common.errors import LlmgateError
from ..common.jsontext import clip
from ..common.report import plain
from ..common.report.text import as_plain_text
from ..common.secrets import storable
from .report import Measured, Report, news_of, rows_of, title_of

WEBHOOK = "SLACK_WEBHOOK_URL"
_MOST = 10  # Alerts, and trends.
_BARS = "▁▂▃▄▅▆▇█"


def message(report: Report, link: str | None) -> dict[str, Any]:
    """All but the link is plain text, in which Slack looks for no mention."""
    title, rows, news = title_of(report), rows_of(report), news_of(report)
    judges = [row for row in rows if row.kind == "judge"] or rows
    alerts = [note for note in news if note.tone == "bad"]
    parts = [f"⚠ {plain(note.words)}" for note in alerts[:_MOST]]
    if len(alerts) > _MOST:
        parts.append(f"and {len(alerts) - _MOST} more")
    parts.append(as_plain_text([note for note in news if note.tone != "bad"][:_MOST]))
    parts.append("\n".join(map(_line, judges[:_MOST])))
    blocks = [
        {"type": "header", "text": _plain(title, 150)},
        *({"type": "section", "text": _plain(part, 3000)} for part in parts if part),
    ]
    if link:
        text = f"<{link.replace('&', '&amp;')}|Open the report>"
        blocks.append(
            {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
        )
    return {"text": _plain(title, 150)["text"], "blocks": blocks}


def send(body: dict[str, Any]) -> None:
    from slack_sdk.http_retry import ConnectionErrorRetryHandler, RateLimitErrorRetryHandler
    from slack_sdk.webhook import WebhookClient

    retries = [ConnectionErrorRetryHandler(), RateLimitErrorRetryHandler(max_retry_count=2)]
    try:
        response = WebhookClient(os.environ[WEBHOOK].strip(), retry_handlers=retries).send_dict(
            body
        )
    except Exception as error:  # Its message may quote the address, which is a secret.
        raise LlmgateError(
            f"the address in {WEBHOOK} cannot be reached ({type(error).__name__})"
        ) from None
    if response.status_code != 200:
        raise LlmgateError(storable(f"HTTP {response.status_code}: {response.body}"))


def _line(row: Measured) -> str:
    if not (row.trend and row.total):
        return f"{clip(row.id, 40)}  {row.tonight()}"
    rates = row.trend.rates[-14:]
    reach = max(max(rates) - min(rates), 0.2)
    bars = "".join(_BARS[round(7 * (1 - (max(rates) - rate) / reach))] for rate in rates)
    return f"{clip(row.id, 40)}  {bars}  {row.percent()} ({row.usual('usual ')})"


def _plain(text: str, most: int) -> dict[str, Any]:
    escaped = (
        text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@\u200b")
    )
    return {"type": "plain_text", "text": clip(escaped, most - 2), "emoji": False}
