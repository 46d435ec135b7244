// What the programs with known answers share.
"use strict";

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

// Uses this much of the process's CPU time.
function spin(seconds) {
  let x = 1;
  for (const end = cpuSeconds() + seconds; cpuSeconds() < end; ) {
    for (let i = 0; i < 100000; i++) x = (x * 31 + i) % 1000003;
  }
  return x;
}

function timed(facts, name, work) {
  const fact = (facts[name] ??= { cpu: 0, wall: 0 });
  const [cpu, wall] = [cpuSeconds(), performance.now()];
  work();
  fact.cpu += cpuSeconds() - cpu;
  fact.wall += (performance.now() - wall) / 1000;
}

// Needs --expose-gc.
function heapUsedAfterGc() {
  global.gc();
  return process.memoryUsage().heapUsed;
}

module.exports = { cpuSeconds, spin, timed, heapUsedAfterGc };
