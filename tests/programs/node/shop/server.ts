// An HTTP server whose time goes to priceCart. It prints its port.
import { createServer } from "node:http";
import { Basket } from "./cart.js";

const basket = new Basket(1);
const server = createServer((_request, response) => response.end(JSON.stringify({ total: basket.checkOut(3e6) })));
server.listen(0, "127.0.0.1", () => console.log((server.address() as any).port));
