#include "agent/runtimes/java/lottery.h"

#include <stddef.h>
#include <sys/param.h>

void lottery_begin(struct lottery *lottery, unsigned most, uint64_t seed) {
    lottery->most = MAX(2, MIN(most, LOTTERY_MAX_WINNERS)) & ~1U;
    lottery->count = 0;
    lottery->run_weight = 1;
    lottery->random = seed;
}

uint64_t lottery_roll(struct lottery *lottery, uint64_t limit) {
    lottery->random = lottery->random * 6364136223846793005U + 1442695040888963407U;
    return (uint64_t)((__uint128_t)lottery->random * limit >> 64);
}

static struct winner draw(struct lottery *lottery, struct winner one, struct winner other) {
    uint64_t weight = one.weight + other.weight;
    return (struct winner){lottery_roll(lottery, weight) < one.weight ? one.item : other.item, weight};
}

static void halve(struct lottery *lottery) {
    lottery->count /= 2;
    uint64_t total = 0;
    for (size_t i = 0; i < lottery->count; i++) {
        lottery->winners[i] = draw(lottery, lottery->winners[2 * i], lottery->winners[2 * i + 1]);
        total += lottery->winners[i].weight;
    }
    lottery->run_weight = total / MAX(lottery->count, 1);
}

void lottery_enter(struct lottery *lottery, uintptr_t item, uint64_t weight) {
    struct winner entrant = {item, weight}, *last = lottery->count ? &lottery->winners[lottery->count - 1] : NULL;
    if (last && last->weight < lottery->run_weight) {
        *last = draw(lottery, *last, entrant);
        return;
    }
    if (lottery->count == lottery->most)
        halve(lottery);
    lottery->winners[lottery->count++] = entrant;
}
