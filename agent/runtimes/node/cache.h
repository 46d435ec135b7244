/* cache.h: remembers what was dear to work out. All threads and signal handlers share it, without a lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Folds a value into a key. A key of 0, which is never cached, stays 0. */
static inline uint64_t v8_key(uint64_t key, uint64_t value) {
    uint64_t mixed = (key ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9) + key;
    return key ? (mixed ^ mixed >> 32) | UINT64_C(1) << 63 : 0;
}

/* A later entry may push an earlier one out. */
bool v8_cache_get(uint64_t key, uint64_t *value);
void v8_cache_put(uint64_t key, uint64_t value);

#pragma GCC visibility pop
