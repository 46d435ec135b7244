// A large app that does a fixed amount of work in short turns of its event loop, and prints what that cost.
// `node large_app.js FUNCTIONS TURNS [HOST:PORT]`: with an address, it runs under Google's agent, which reports there.
"use strict";
const { openSync, readSync } = require("node:fs");
const { runInThisContext } = require("node:vm");
const { cpuSeconds } = require("./work.js");

const [count, turns] = process.argv.slice(2, 4).map(Number);
const source = Array.from(
  { length: count },
  (_, i) => `function handler${i}(order) {\n  return { id: order.id + ${i}, text: order.text.slice(1) + "x" };\n}`,
);
const handlers = runInThisContext(`[${source.join(",\n")}]`, { filename: "handlers.js" });
for (const handler of handlers) handler({ id: 0, text: "order" });

// The event loop's own CPU time, so that other work on the machine is no stall.
const [schedule, text] = [openSync("/proc/thread-self/schedstat"), Buffer.alloc(64)];
function loopMilliseconds() {
  process.cpuUsage(); // which makes the kernel bring it up to date
  return parseInt(text.latin1Slice(0, readSync(schedule, text, 0, text.length, 0))) / 1e6;
}

function work(turn) {
  let order = { id: turn, text: "a short description" };
  for (let i = 0; i < 2000; i++) order = handlers[(i * turn) % 200](order);
  return JSON.parse(JSON.stringify(Array.from({ length: 300 }, () => order))).length;
}

async function main() {
  if (process.argv[4]) {
    const settings = { apiEndpoint: process.argv[4], serviceContext: { service: "shop", version: "1" } };
    await require("@google-cloud/profiler").start(settings);
  }
  global.gc();
  const began = cpuSeconds();
  let [last, stall] = [loopMilliseconds(), 0];
  for (let turn = 0; turn < turns; turn++) {
    work(turn);
    await new Promise(setImmediate);
    const now = loopMilliseconds();
    [last, stall] = [now, Math.max(stall, now - last)];
  }
  console.log(JSON.stringify({ seconds: cpuSeconds() - began, stall }));
  process.exit();
}
main();
