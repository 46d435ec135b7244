import { addTax, Basket, fetchRates, GiftBasket, keepOrders, listOffers, makeCallback, roundUp } from "./cart.js";
import { repeat } from "./clock.js";

const AMOUNT = 1e5;
const shared = globalThis as any;
// Each is used twice, so that no minifier moves it into its caller.
shared.kinds = [addTax, Basket, fetchRates, GiftBasket, keepOrders, listOffers, makeCallback, roundUp];
shared.orders = keepOrders(2e4);
const basket = new Basket(1);
for (const work of [
  () => addTax(AMOUNT),
  () => roundUp(AMOUNT),
  () => fetchRates(AMOUNT),
  () => listOffers(AMOUNT).next(),
  () => new GiftBasket(AMOUNT),
  () => basket.checkOut(AMOUNT),
  () => makeCallback()(AMOUNT),
]) {
  repeat(0.1, () => (shared.result = work()));
}
