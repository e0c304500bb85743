// Prints the result of the Vercel AI SDK's generateText, and the tools that it was given.
import { generateText, jsonSchema, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";

const schema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
const tools = { count: tool({ inputSchema: jsonSchema(schema) }) };
const input = JSON.stringify({ n: JSON.parse(process.argv[1]) });
const model = new MockLanguageModelV3({
  doGenerate: {
    content: [
      { type: "text", text: "Sure!" },
      { type: "tool-call", toolCallId: "c1", toolName: "count", input },
    ],
    finishReason: { unified: "tool-calls" },
    usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } },
    warnings: [],
  },
});
console.log(JSON.stringify([await generateText({ model, tools, prompt: "Count" }), tools]));
