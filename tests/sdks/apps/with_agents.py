"""The OpenAI Agents SDK, with a guardrail that runs beside the agent."""

import random

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    Runner,
    function_tool,
    input_guardrail,
)


@function_tool
def look_up(order: int) -> str:
    """Say where an order is."""
    return f"Order {order} has shipped, as parcel {random.randint(1000, 9999)}."


@input_guardrail
async def is_polite(context, agent, text):
    verdict = await Runner.run(Agent(name="guard", instructions="Is it polite?", model="m"), text)
    return GuardrailFunctionOutput(verdict.final_output, tripwire_triggered=False)


agent = Agent(name="support", model="m", tools=[look_up], input_guardrails=[is_polite])


async def last_text(question):
    return (await Runner.run(agent, question)).final_output


@input_guardrail
async def is_on_topic(context, agent, text):
    await Runner.run(Agent(name="guard", instructions="Is it on topic?", model="m"), text)
    return GuardrailFunctionOutput(None, tripwire_triggered=True)


async def stopped(question):
    """The guardrail answers first, and the SDK cancels the agent's own request."""
    lagging = agent.clone(instructions="It lags.", input_guardrails=[is_on_topic])
    try:
        return (await Runner.run(lagging, question)).final_output
    except InputGuardrailTripwireTriggered:
        return "No answer from the café."


async def streamed(question):
    result = Runner.run_streamed(Agent(name="support", model="m"), question)
    async for _ in result.stream_events():
        pass
    return result.to_input_list()
