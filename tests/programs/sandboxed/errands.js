// A worker and a main thread that compute, allocate and sleep, and a child process. The output is always the same.
"use strict";
const { execFileSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const { setTimeout } = require("node:timers/promises");
const { isMainThread, parentPort, Worker } = require("node:worker_threads");

function runErrand(number) {
  const items = Array.from({ length: 20000 }, (_, item) => ({ item, price: (item * number) % 97 }));
  return createHash("sha256").update(JSON.stringify(items)).digest("hex").slice(0, 8);
}

async function runAll() {
  const results = [];
  for (let number = 0; number < 30; number++) {
    results.push(runErrand(number));
    await setTimeout(5);
  }
  return results.join(" ");
}

if (isMainThread) {
  const fromWorker = new Promise((resolve) => new Worker(__filename).on("message", resolve));
  Promise.all([runAll(), fromWorker]).then((results) => console.log(...results, `${execFileSync("echo", ["child"])}`));
} else {
  runAll().then((result) => parentPort.postMessage(result));
}
