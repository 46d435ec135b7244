// A web handler's diet: small objects, JSON and text. One batch for each byte of input.
const fs = require("fs");

function handle(n) {
  const lines = Array.from({ length: 20 }, (_, i) => ({ sku: `sku-${n}-${i}`, price: i * 1.5, tags: ["a", `${i}`] }));
  return JSON.parse(JSON.stringify({ id: n, lines })).lines.map((line) => `<li>${line.sku}</li>`).join("").length;
}

const turn = Buffer.alloc(1);
let total = 0;
for (let n = 0; fs.readSync(0, turn); fs.writeSync(1, turn)) {
  for (let i = 0; i < 200; i++) total += handle(n++);
}
process.exitCode = total ? 0 : 1;
