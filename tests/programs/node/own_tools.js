// Uses V8's own profilers and debugger, and prints what they saw.
"use strict";
const inspector = require("node:inspector");
const v8 = require("node:v8");
const { spin } = require("./work.js");

const session = new inspector.Session();
session.connect();
function post(method, parameters) {
  let answer;
  session.post(method, parameters, (error, result) => {
    if (error) throw error;
    answer = result;
  });
  return answer;
}

const kept = (globalThis.kept = []); // so that it outlives the script
function keeps() {
  for (let i = 0; i < 50000; i++) kept.push(new Array(128).fill(i));
}
function keepsLater() {
  for (let i = 0; i < 50000; i++) kept.push(new Array(128).fill(i));
}
function covered() {
  spin(0.2);
}

post("Debugger.enable");
post("Profiler.enable");
post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
post("HeapProfiler.startSampling");
keeps();
const sampled = JSON.stringify(post("HeapProfiler.stopSampling")).includes('"keeps"');
covered();
const snapshotBytes = v8.getHeapSnapshot().read().length;
keepsLater();
console.log(JSON.stringify({ url: inspector.url(), sampled, snapshotBytes }));
