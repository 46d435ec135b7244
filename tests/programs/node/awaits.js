// Async functions whose time in `await` is known. It runs until it is killed.
"use strict";
const { Worker, isMainThread } = require("worker_threads");

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, Math.max(ms, 1)));
const gates = [];
const forEver = () => new Promise((resolve) => gates.push(resolve));
const times = (count, make) => Array.from({ length: count }, make);

// Each request takes 8 s by the clock, of which three quarters are in slowQuery. That is long beside a census, even on
// a loaded machine.
async function slowQuery(start) { // LINE slowQuery
  await sleep(start + 6000 - performance.now());
}

async function quickQuery(start) {
  await sleep(start + 8000 - performance.now());
}

async function handle(start) {
  await slowQuery(start);
  await quickQuery(start);
}

async function serve() {
  for (let start = performance.now() - 8000 * Math.random(); ; start += 8000) await handle(start);
}

async function stuck() {
  await forEver();
}

const links = {
  async directly() { await stuck(); },
  async throughAll() { await Promise.all(times(3, stuck)); },
  async throughAllSettled() { await Promise.allSettled(times(2, stuck)); },
  async throughRace() { await Promise.race(times(2, stuck)); },
  async throughAny() { await Promise.any(times(2, stuck)); },
  async throughThen() { await stuck().then((value) => value).catch(() => {}).finally(() => {}); },
  async throughReturn() { await (async () => stuck())(); },
  async inScopes() { for (let i = 0; i < 2; i++) { const keep = () => i; await stuck(keep); } },
  async finished() { await sleep(1); },
  async failed() { await sleep(1); throw new Error(); },
};

async function inWorker() {
  await stuck();
}

const modes = {
  requests(count) {
    times(count, serve);
  },
  async links() {
    for (const link of Object.values(links)) link().catch(() => {});
    new Worker(__filename);
    await sleep(50);
    global.gc(); // the copies that a collection leaves behind must not count
  },
  crowd(count) {
    times(count, links.directly);
    global.gc();
  },
  // A worker collects far more often than so many calls can be read.
  storm(count) {
    times(count, links.directly);
    new Worker("for (;;) gc({ type: 'minor' })", { eval: true });
  },
};

if (isMainThread) {
  modes[process.argv[2]](Number(process.argv[3]));
  console.log("ready");
} else {
  inWorker();
}
setInterval(() => {}, 1e6);
