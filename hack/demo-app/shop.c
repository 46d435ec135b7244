/* shop.c: the demo's app. It serves made-up orders at a steady rate, for ever or for the seconds in argv[1].
 * Built with -DREGRESSION it is the next release, in which find_discount scans where it used to bisect. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STEP __attribute__((noipa)) /* keeps each step a function of its own, under its own name */

enum { ORDERS_PER_SECOND = 50, ITEMS = 400, DISCOUNTS = 16384, SIGNING_ROUNDS = 24, TEXT_BYTES = ITEMS * 64 };

struct order {
    char request[TEXT_BYTES], receipt[TEXT_BYTES];
    long products[ITEMS], prices[ITEMS];
    uint64_t signature;
};

static long discounted[DISCOUNTS]; /* in rising order */

#ifdef REGRESSION
STEP static int find_discount(long product) {
    for (int i = 0; i < DISCOUNTS; i++)
        if (discounted[i] == product)
            return 10;
    return 0;
}
#else
STEP static int find_discount(long product) {
    int low = 0;
    for (int step = DISCOUNTS / 2; step; step /= 2)
        low += discounted[low + step] <= product ? step : 0;
    return discounted[low] == product ? 10 : 0;
}
#endif

STEP static void receive_request(struct order *order) {
    char *next = order->request;
    for (int i = 0; i < ITEMS; i++)
        next += sprintf(next, "%ld ", random() % (3L * DISCOUNTS));
}

STEP static void parse_order(struct order *order) {
    char *next = order->request;
    for (int i = 0; i < ITEMS; i++)
        order->products[i] = strtol(next, &next, 10);
}

STEP static void price_order(struct order *order) {
    for (int i = 0; i < ITEMS; i++)
        order->prices[i] = (order->products[i] % 9000 + 99) * (100 - find_discount(order->products[i])) / 100;
}

STEP static void render_receipt(struct order *order) {
    char *next = order->receipt;
    for (int i = 0; i < ITEMS; i++)
        next += sprintf(next, "product %8ld  %10.2f EUR\n", order->products[i], (double)order->prices[i] / 100);
}

STEP static void sign_receipt(struct order *order) {
    uint64_t hash = 0;
    for (int round = 0; round < SIGNING_ROUNDS; round++)
        for (const char *next = order->receipt; *next; next++)
            hash = (hash ^ (unsigned char)*next) * UINT64_C(0x100000001b3);
    order->signature = hash;
}

STEP static uint64_t handle_order(struct order *order) {
    receive_request(order);
    parse_order(order);
    price_order(order);
    render_receipt(order);
    sign_receipt(order);
    return order->signature;
}

/* As a container's first process, it would otherwise ignore SIGTERM. */
static void leave(int signal_number __attribute__((unused))) {
    _Exit(0);
}

int main(int argc, char **argv) {
    static struct order order;
    signal(SIGTERM, leave);
    long orders = argc > 1 ? (long)(strtod(argv[1], NULL) * ORDERS_PER_SECOND) : -1;
    for (int i = 0; i < DISCOUNTS; i++)
        discounted[i] = 3L * i;

    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long served = 0; served != orders; served++) {
        handle_order(&order);
        /* Each order arrives at a random moment of its turn, so the work cannot fall in step with a sampler. */
        const long turn = 1000000000 / ORDERS_PER_SECOND;
        long due = start.tv_nsec + served * turn + random() % turn;
        struct timespec next = {start.tv_sec + due / 1000000000, due % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    return 0;
}
