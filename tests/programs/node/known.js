// Work with known answers. `node known.js MODE [SECONDS]` prints what it measured as JSON.
"use strict";
const { spin, timed, heapUsedAfterGc } = require("./work.js");

const seconds = Number(process.argv[3] ?? 1);
const facts = {};

function large() {
  spin(0.05); // LINE large
}
const medium = () => spin(0.03); // LINE medium
class Shop {
  small() {
    spin(0.02); // LINE small
  }
}
function sleeps() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600 * seconds);
}

function divides(x) {
  return (x * x + 1) / (x + 3) / (x + 5) / (x + 7) / (x + 9); // LINE divides
}
function relays(x) {
  return divides(x) + 1; // LINE relays
}
function inlines() {
  let x = 1.5;
  for (let i = 0; i < 1e6; i++) x = relays(x); // LINE inlines
  return x;
}

const kept = (globalThis.kept = []); // so that it outlives the script
function leaks() {
  for (let i = 0; i < 1000; i++) kept.push(new Array(128).fill(i));
}
function leaksBuffers() {
  kept.push(Buffer.alloc(1 << 20));
}
let last;
function churns() {
  for (let i = 0; i < 1000; i++) last = new Array(128).fill(i);
  return last;
}
function makesQueue() {
  return new Array(1024).fill(0);
}

const modes = {
  shares() {
    for (let round = 0; round < seconds * 10; round++) {
      timed(facts, "large", large);
      timed(facts, "medium", medium);
      timed(facts, "small", () => new Shop().small());
    }
    timed(facts, "sleeps", sleeps); // in one piece, as only its two ends are then left to chance
  },
  inlining() {
    while (process.cpuUsage().user < seconds * 1e6) inlines();
  },
  memory() {
    const before = heapUsedAfterGc();
    for (let i = 0; i < 350; i++) leaks();
    facts.leaks = heapUsedAfterGc() - before;
    for (let i = 0; i < 250; i++) leaksBuffers();
    facts.leaksBuffers = 250 << 20;
    for (let i = 0; i < 1050; i++) churns();
    facts.churns = facts.leaks * 3;
    global.gc(); // or V8 may keep all of that garbage
  },
  // V8 shifts an array by moving its start, between and during collections of every kind.
  queues() {
    const before = heapUsedAfterGc();
    for (let i = 0; i < 40000; i++) {
      kept.push(makesQueue());
      kept[i].shift();
      kept[(i * 7919) % kept.length].shift();
      kept[i >> 1].splice(0, 1 + (i % 4));
      if (i % 8000 === 0) global.gc();
    }
    facts.queues = heapUsedAfterGc() - before;
  },
};

modes[process.argv[2]]();
console.log(JSON.stringify(facts));
