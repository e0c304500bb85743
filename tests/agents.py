"""Conversations of an agent, in the shape of OpenAI's chat API."""

import json

import llmgate_nb as lg
from llmgate_nb.checks.evaluate import miss


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def call(name, id="c", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


def asks(*calls):
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def result(content, id="c"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def runs(*calls):
    """Each call, or tool's name, in a turn of its own, with a result."""
    made = [call(one) if isinstance(one, str) else one for one in calls]
    turns = [turn for one in made for turn in (asks(one), result("ok"))]
    return [user("Go on."), *turns, says("Done.")]


def reason(check, output, **columns):
    """None if the output passes."""
    found = miss(check, lg.Case(output=output, **columns))
    return found and found.reason
