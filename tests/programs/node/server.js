// An Express server, with a worker thread that keeps it under load. `node server.js` serves until its input ends,
// or `node server.js REQUESTS` that many; for each line of input it collects garbage and prints its state.
"use strict";
const { createHash } = require("node:crypto");
const http = require("node:http");
const { isMainThread, parentPort, Worker, workerData } = require("node:worker_threads");
const { gzipSync, gunzipSync } = require("node:zlib");

function listOrders(request, response) {
  const orders = Array.from({ length: 100 }, (_, id) => ({ id, user: request.params.user }));
  const digest = createHash("sha256").update(JSON.stringify(orders)).digest("hex");
  response.set("Content-Encoding", "gzip").send(gzipSync(JSON.stringify({ orders, digest })));
}

function loadCatalog() {
  globalThis.catalog = Array.from({ length: 15000 }, (_, id) => new Array(128).fill(id));
}

function serve() {
  loadCatalog();
  const facts = { served: 0, wrong: 0, workers: 0 };
  const wanted = Number(process.argv[2] ?? Infinity);
  const app = require("express")().get("/orders/:user", listOrders);
  const server = app.listen(0, "127.0.0.1", startClient);

  // Each client ends after a while, so isolates come and go.
  function startClient() {
    const client = new Worker(__filename, { workerData: server.address().port });
    facts.workers++;
    client.on("message", (right) => facts[right ? "served" : "wrong"]++);
    client.on("exit", () => {
      if (facts.served + facts.wrong < wanted) return startClient();
      console.log(JSON.stringify(facts));
      server.close();
    });
  }

  if (wanted !== Infinity) return;
  process.stdin.on("end", () => process.exit());
  process.stdin.on("data", () => {
    global.gc();
    console.log(JSON.stringify({ ...facts, heapUsed: process.memoryUsage().heapUsed }));
  });
}

async function load() {
  const agent = new http.Agent({ keepAlive: true });
  async function ask(user) {
    const options = { host: "127.0.0.1", port: workerData, path: `/orders/${user}`, agent };
    const response = await new Promise((resolve) => http.get(options, resolve));
    const { orders } = JSON.parse(gunzipSync(Buffer.concat(await response.toArray())));
    parentPort.postMessage(orders.length === 100 && orders[99].user === user);
  }
  for (let round = 0; round < 50; round++) await Promise.all([..."abcdefghij"].map(ask));
  agent.destroy();
}

if (isMainThread) serve();
else load();
