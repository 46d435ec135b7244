// An HTTP server that answers with an order, as a page.
const http = require("http");

function page(url) {
  const lines = Array.from({ length: 20 }, (_, i) => ({ sku: `sku-${url}-${i}`, price: i * 1.5 }));
  return `<html>${lines.map((line) => `<li>${JSON.stringify(line)}</li>`).join("")}</html>`;
}

const server = http.createServer((request, response) => response.end(page(request.url)));
server.keepAliveTimeout = 0;
server.listen(Number(process.argv[2]), "127.0.0.1");
