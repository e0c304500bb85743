"""Amazon's binary event stream, as Bedrock sends it. tests/sdks has boto3 read the same bytes."""

import json
import struct
from zlib import crc32

CONTENT_TYPE = {"content-type": "application/vnd.amazon.eventstream"}


def frame(name, payload, kind="event"):
    values = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in values.items()
    )
    body = json.dumps(payload | {"p": "abcdefgh0123"}, ensure_ascii=False).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + body
    return message + struct.pack(">I", crc32(message))


def converse_frames(text="Answer."):
    usage = {"inputTokens": 4, "cacheReadInputTokens": 3000, "cacheWriteInputTokens": 200}
    usage |= {"outputTokens": 9, "totalTokens": 3213}
    return [
        frame("messageStart", {"role": "assistant"}),
        frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}}),
        frame("contentBlockStop", {"contentBlockIndex": 0}),
        frame("messageStop", {"stopReason": "end_turn"}),
        frame("metadata", {"usage": usage, "metrics": {"latencyMs": 5}}),
    ]
