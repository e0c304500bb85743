// Prints one run of the Vercel AI SDK's streamText in each form that an app may keep it in.
// `count` fails for 1 and not for 2, `wipe` is no tool, and the answer is cut off.
import { jsonSchema, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV3, simulateReadableStream } from "ai/test";

const execute = async ({ n }) => (n === 1 ? Promise.reject(new Error("Too few")) : "Counted");
const tools = { count: tool({ inputSchema: jsonSchema({ type: "object" }), execute }) };
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const call = (id, toolName, n) => ({ type: "tool-call", toolCallId: id, toolName, input: `{"n":${n}}` });
const steps = [
  [
    { type: "reasoning-start", id: "r" },
    { type: "reasoning-delta", id: "r", delta: "Hm" },
    { type: "reasoning-end", id: "r" },
    { type: "tool-input-start", id: "c1", toolName: "count" },
    { type: "tool-input-delta", id: "c1", delta: '{"n":1}' },
    { type: "tool-input-end", id: "c1" },
    call("c1", "count", 1),
    call("c2", "count", 2),
    call("c3", "wipe", 3),
    { type: "finish", finishReason: { unified: "tool-calls" }, usage },
  ],
  [
    { type: "text-start", id: "t" },
    { type: "text-delta", id: "t", delta: "Su" },
    { type: "text-delta", id: "t", delta: "re!" },
    { type: "text-end", id: "t" },
    { type: "finish", finishReason: { unified: "length" }, usage },
  ],
];
const model = new MockLanguageModelV3({
  doStream: async () => ({ stream: simulateReadableStream({ chunks: steps.shift() }) }),
});

const spans = [];
const tracer = {
  startActiveSpan(name, options, ...rest) {
    const number = spans.length + 1;
    const kept = {
      name,
      context: { trace_id: "1", span_id: `${number}` },
      parent_id: number > 1 ? "1" : null,
      start_time: `${number}`,
      attributes: { ...options.attributes },
    };
    spans.push(kept);
    return rest.at(-1)({
      setAttributes: (attributes) => Object.assign(kept.attributes, attributes),
      setStatus: ({ code }) => (kept.status_code = code === 2 ? "ERROR" : "OK"),
      addEvent() {},
      recordException() {},
      end() {},
    });
  },
};

const experimental_telemetry = { isEnabled: true, tracer };
const result = streamText({ model, tools, prompt: "Count", stopWhen: stepCountIs(2), experimental_telemetry });
const route = await result.toUIMessageStreamResponse().text();
const chunks = [];
for await (const chunk of result.fullStream) chunks.push(chunk);
console.log(JSON.stringify({ route, chunks, steps: await result.steps, spans }));
