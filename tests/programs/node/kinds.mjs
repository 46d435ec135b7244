// An ES module that runs each kind of function and code, in each kind of place.
import { execFileSync, fork } from "node:child_process";
import cluster from "node:cluster";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { runInThisContext } from "node:vm";
import { isMainThread, Worker } from "node:worker_threads";
import work from "./work.js";

const SECONDS = 0.15;
const self = fileURLToPath(import.meta.url);
const kept = [];

function spinAndKeep() {
  for (let i = 0; i < 50000; i++) kept.push(new Array(128).fill(i));
  work.spin(SECONDS);
}
const inWorker = () => spinAndKeep();
const inClusterWorker = () => spinAndKeep();
const inForkedChild = () => spinAndKeep();
const inExecutedChild = () => spinAndKeep();

function größe𝒳() {
  work.spin(SECONDS); // LINE größe𝒳
}
async function awaits() {
  await null;
  work.spin(SECONDS); // LINE awaits
}
function* generates() {
  yield work.spin(SECONDS); // LINE generates
}
class Basket {
  constructor() {
    work.spin(SECONDS); // LINE Basket
  }
}
const handlers = {};
handlers.inferred = function () {
  work.spin(SECONDS); // LINE handlers.inferred
};

function repeat(step) {
  for (const end = work.cpuSeconds() + SECONDS; work.cpuSeconds() < end; ) step();
}
function matches() {
  repeat(() => /^(a|aa)+b$/.test("a".repeat(24)));
}
function runsWasm() {
  // (func (export "f") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
  const bytes = "0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b22000d000b0b";
  const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(bytes, "hex"))).exports;
  repeat(() => f(1e7));
}
// V8 keeps the names of this many captured variables in another form.
function hasManyLocals() {
  const names = Array.from({ length: 100 }, (_, i) => `v${i}`);
  const source = `(function crowded(spin) { let ${names};\nspin(${SECONDS}); return () => [${names}]; })`;
  runInThisContext(source, { filename: "made.js", lineOffset: 40 })(work.spin);
}
function recurses(depth) {
  return depth ? recurses(depth - 1) + 1 : work.spin(SECONDS);
}

if (!isMainThread) {
  inWorker();
} else if (process.argv[2] === "forked") {
  inForkedChild();
} else if (process.argv[2] === "executed") {
  inExecutedChild();
  setTimeout(() => {}, 1200); // the agent may look at the waiting parent only once a second
} else if (cluster.isWorker) {
  inClusterWorker();
  process.disconnect();
} else if (process.argv[2] === "places") {
  await once(new Worker(self, { env: {}, execArgv: [] }), "exit");
  await once(cluster.fork(), "exit");
  await once(fork(self, ["forked"]), "exit");
  execFileSync(process.execPath, [self, "executed"]);
} else {
  größe𝒳();
  await awaits();
  generates().next();
  new Basket();
  handlers.inferred();
  [1].forEach(() => work.spin(SECONDS)); // LINE anonymous
  matches();
  runsWasm();
  hasManyLocals();
  recurses(2000);
}
