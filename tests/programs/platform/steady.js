// Serves a light, steady load for ever: some computing, some garbage, and a bounded cache.
"use strict";

function handleOrder(number) {
  return JSON.stringify(Array.from({ length: 4000 }, (_, item) => ({ item, price: (item * number) % 97 })));
}

process.on("SIGTERM", () => process.exit());
const cache = [];
let order = 0;
setInterval(() => {
  cache[order % 50] = handleOrder(order++);
}, 100);
