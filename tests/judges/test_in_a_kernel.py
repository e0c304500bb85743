"""Async judges inside a real Jupyter kernel, whose event loop is already running."""

import nbformat
from nbclient import NotebookClient

SET_UP = """
import asyncio, openai, llmgate_nb as lg
limit = asyncio.Semaphore(1)
client = openai.AsyncOpenAI(base_url=URL, api_key="none")

async def helpful(case):
    async with limit:
        reply = await client.chat.completions.create(model="m", messages=[])
    return "pass" in reply.choices[0].message.content

await asyncio.gather(helpful(None), helpful(None))  # Binds both to the notebook's loop.
"""
JUDGE = """
study = lg.Study("study", [{"output": str(n)} for n in range(8)])
study.judge(lg.judges.function(helpful), concurrency=4)
assert [(row["status"], row["score"]) for row in study.judgements()] == [("ok", 1)] * 8
"""


def test_an_async_judge_shares_a_client_and_a_semaphore_with_the_notebook(endpoint):
    cells = [f"URL = {endpoint.url!r}", SET_UP, JUDGE, "assert await helpful(None)"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=120).execute()
    assert len(endpoint.requests) == 2 + 8 + 1
