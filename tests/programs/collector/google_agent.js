// An app under Google's Node agent, which reports to the HOST:PORT in argv[2].
const profiler = require("@google-cloud/profiler");

const kept = [];
function countPrimes() {
  let count = 0;
  for (let number = 2; number < 5000; number++) {
    let divisor = 2;
    while (number % divisor) divisor++;
    count += divisor === number;
  }
  kept[Date.now() % 50] = new Array(20000).fill(count);
}

profiler.start({ apiEndpoint: process.argv[2], serviceContext: { service: "storefront", version: "3.1" } });
setInterval(countPrimes, 20);
