"""2,000 judgements against a loopback server that answers in 100 ms, 32 at a time."""

import asyncio
import json
import multiprocessing
import re
import socket
import sys
import time
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import llmgate_nb as lg

CASES, REPEATS, CONCURRENCY, LATENCY = 400, 5, 32, 0.1
RUNS, TARGET = 3, 1.25


def serve(listener: socket.socket, requests: Any) -> None:
    content = json.dumps({"reason": "It helps.", "verdict": "pass"})
    body = json.dumps({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]})
    reply = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}"

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                requests.value += 1
                await asyncio.sleep(LATENCY)
                writer.write(reply.encode())
        except asyncio.IncompleteReadError:
            writer.close()

    async def forever() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(forever())


def main() -> bool:
    listener, requests = socket.create_server(("127.0.0.1", 0)), multiprocessing.Value("i", 0)
    multiprocessing.Process(target=serve, args=(listener, requests), daemon=True).start()
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    judge = lg.judges.Rubric("helpful", "It helps.", model="m", base_url=address)
    cases = [{"input": "Why?", "output": f"Answer {n}. " * 25} for n in range(CASES)]
    ideal = CASES * REPEATS * LATENCY / CONCURRENCY
    ratios = []
    for _ in range(1 + RUNS):
        with TemporaryDirectory() as folder:
            study, requests.value = lg.Study(folder, cases), 0
            start = time.perf_counter()
            run = study.judge(judge, repeats=REPEATS, concurrency=CONCURRENCY)["helpful"]
            ratios.append((time.perf_counter() - start) / ideal)
            study.judge(judge, repeats=REPEATS, concurrency=CONCURRENCY)
        if run.failed or requests.value != CASES * REPEATS:
            sys.exit(f"{run.failed} failed; a run and its repeat made {requests.value} requests")
    first, *later = ratios
    print(
        f"{CASES * REPEATS:,} judgements take {median(later):.2f} times the ideal {ideal:.2f} s "
        f"({min(later):.2f} to {max(later):.2f}); the first run, which imports the SDK, {first:.2f}. "
        "A repeat makes no request."
    )
    return median(later) <= TARGET


if __name__ == "__main__":
    sys.exit(not main())
