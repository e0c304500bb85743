// Lead a Node process of the app to our server. Before version 24, Node follows no proxy.
// It is found through NODE_OPTIONS. sitecustomize.py does the same for Python.
const children = require("node:child_process");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");
const path = require("node:path");

const given = process.env.LLMGATE_ROUTES;
const routes = JSON.parse(given ?? "null");
const ours = () => ({ host: "127.0.0.1", port: routes.port });
const isListed = (host, port) => routes.addresses.includes(`${host ?? "localhost"}:${port}`.toLowerCase());

function redirect() {
  const connect = net.Socket.prototype.connect;
  net.Socket.prototype.connect = function (...all) {
    const [first, ...rest] = Array.isArray(all[0]) ? all[0] : all;
    const options = typeof first === "object" ? first : { port: first, host: rest.find((each) => typeof each === "string") };
    if (!isListed(options?.host, options?.port)) return connect.apply(this, all);
    return connect.call(this, { ...options, ...ours() }, rest.find((each) => typeof each === "function"));
  };
}

// Our server knows what the recipe allows, and reports each address that it refuses.
function askBeforeFetch() {
  const fetch = globalThis.fetch;
  const mayReach = (address) =>
    new Promise((resolve, reject) => {
      const asking = net.connect(ours()).once("error", reject);
      asking.write(`OPTIONS ${address} HTTP/1.1\r\n\r\n`);
      asking.once("data", (reply) => resolve(asking.destroy() && reply.includes(" 200 ")));
    });
  globalThis.fetch = async (resource, options) => {
    const url = new URL(resource?.url ?? resource);
    const port = url.port || { "http:": 80, "https:": 443 }[url.protocol];
    const address = `${url.hostname}:${port}`;
    const isOurs = isListed(url.hostname, port) || process.env.no_proxy?.split(",").includes(address);
    if (port && !isOurs && !(await mayReach(address))) {
      throw new TypeError(`llmgate-nb: the recipe's \`hosts\` does not list ${address}`);
    }
    return fetch(resource, options);
  };
}

// A parent may give its child only a few variables, as an MCP client does.
function passOn() {
  const variables = { ...routes.for_children, LLMGATE_ROUTES: given };
  for (const name of ["spawn", "spawnSync"]) {
    const start = children[name];
    children[name] = (command, ...rest) => {
      const options = rest.find((each) => each && !Array.isArray(each)) ?? {};
      const own = options.env ?? process.env;
      const env = { ...own, ...variables };
      for (const [list, separator] of [["PYTHONPATH", path.delimiter], ["NODE_OPTIONS", " "]]) {
        if (own[list]) env[list] = own[list].includes(env[list]) ? own[list] : env[list] + separator + own[list];
      }
      return start(command, rest.find(Array.isArray) ?? [], { ...options, env });
    };
  }
  syncBuiltinESMExports();
}

if (routes) {
  redirect();
  passOn();
  if (globalThis.fetch) askBeforeFetch();
}
