/* lottery.h: keeps a few of any number of weighted items, in one pass. Each winner is drawn from a run of neighbours
 * and takes on their weight, so the total is exact and no pattern in the items can skew the shares. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { LOTTERY_MAX_WINNERS = 1024 };

struct lottery {
    unsigned most, count;
    uint64_t run_weight, random;
    struct winner {
        uintptr_t item;
        uint64_t weight;
    } winners[LOTTERY_MAX_WINNERS];
};

/* Up to `most` items all win. Of more, between half as many and that many do. */
void lottery_begin(struct lottery *lottery, unsigned most, uint64_t seed);
void lottery_enter(struct lottery *lottery, uintptr_t item, uint64_t weight);
/* A random number below `limit`. */
uint64_t lottery_roll(struct lottery *lottery, uint64_t limit);

#pragma GCC visibility pop
