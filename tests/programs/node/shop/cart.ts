// One of each kind of function, below text whose bytes, characters and UTF-16 units all differ in number.
export const greeting = "grüß 🛒🛒🛒 购物车";

export interface Item {
  price: number;
}

export function priceCart(count: number) { // LINE priceCart
  let total = greeting.length;
  for (let i = 1; i < count; i++) total = (total * 31 + i) % 1000003;
  return total;
}

export const addTax = (amount: number) => priceCart(amount) + 1; // LINE addTax

export const roundUp = function (amount: number) { // LINE roundUp
  return priceCart(amount) + 2;
};

export async function fetchRates(amount: number) { // LINE fetchRates
  return priceCart(amount) + 3;
}

export function* listOffers(amount: number) { // LINE listOffers
  yield priceCart(amount) + 4;
}

export class Basket {
  size: number;
  describe() {
    return { size: this.size };
  }
  constructor(amount: number) { // LINE Basket
    this.size = priceCart(amount);
  }
  checkOut(amount: number) { // LINE checkOut
    return priceCart(amount) + 5;
  }
}

export class GiftBasket extends Basket {} // LINE GiftBasket

export function makeCallback() {
  return (parameter: number) => priceCart(parameter) + 6; // LINE anonymous
}

export function keepOrders(count: number) { // LINE keepOrders
  const orders = [];
  for (let i = 0; i < count; i++) orders.push(new Array(128).fill(i));
  return orders;
}
