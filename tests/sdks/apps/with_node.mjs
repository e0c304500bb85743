// An app with one way of using OpenAI's SDK for each case.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import OpenAI from "openai";

const client = new OpenAI();
const asking = (content) => ({ model: "m", messages: [{ role: "user", content }] });
const ways = {
  async parallel(text) {
    const asked = [1, 2].map((n) => client.chat.completions.create(asking(`${text} Part ${n}.`)));
    return (await Promise.all(asked)).map((reply) => reply.choices[0].message.content).join(" ");
  },
  after_a_child(text) {
    const code = "fetch('https://search.invalid/api/search?q=tea').then((r) => r.text()).then(console.log)";
    return ways.streamed(`${text} ${spawnSync(process.execPath, ["-e", code], { env: {} }).stdout}`);
  },
  streamed(text) {
    const request = { ...asking(text), stream_options: { include_usage: true } };
    return client.chat.completions.stream(request).finalContent();
  },
};

const way = JSON.parse(readFileSync(0, "utf8")).input;
console.log(await ways[way](`Be brief: ${way}`));
