// The second build also has the lines that start with "//+".
let sink = 1;
//+ [1].forEach(() => sink++);

function spin() {
  for (let i = 0; i < 10000000; i++) sink = (sink * 31 + i) % 1000003;
}

class Basket {
  total() {
    spin();
  }
}

class Stock {
  total() {
    spin();
  }
}

const handlers = [];
handlers.push(() => spin());
while (process.cpuUsage().user < 700000) {
  handlers[0]();
  new Basket().total();
  new Stock().total();
}
