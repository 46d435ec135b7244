// Prints what a program can see of a profiler in Node.
"use strict";
const fs = require("node:fs");
const { spin } = require("./work.js");

spin(0.1);
const descriptors = fs.readdirSync("/proc/self/fd").flatMap((fd) => {
  try {
    return [fs.readlinkSync(`/proc/self/fd/${fd}`).replace(/\d+/g, "")];
  } catch {
    return [];
  }
});
console.log(
  JSON.stringify({
    options: process.env.NODE_OPTIONS,
    title: process.title,
    execArgv: process.execArgv,
    modules: [Object.keys(require.cache), process.moduleLoadList],
    globals: Object.getOwnPropertyNames(globalThis),
    resources: process.getActiveResourcesInfo(),
    inspector: require("node:inspector").url() ?? null,
    sockets: descriptors.filter((name) => name.startsWith("socket")),
    random: Math.random(),
  }),
);
