/* memo.h: one entry of a cache that all threads and signal handlers share without a lock. Signal-safe.
 * Two writers can leave one word each, so `check` is the key XOR the value, and a torn entry is a miss. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct memo {
    _Atomic uint64_t check, value;
};

/* Keys must be well mixed. An entry that was never written answers to the key 0. */
static inline bool memo_get(const struct memo *memo, uint64_t key, uint64_t *value) {
    *value = atomic_load_explicit(&memo->value, memory_order_acquire);
    return atomic_load_explicit(&memo->check, memory_order_relaxed) == (key ^ *value);
}

static inline void memo_put(struct memo *memo, uint64_t key, uint64_t value) {
    atomic_store_explicit(&memo->check, key ^ value, memory_order_relaxed);
    atomic_store_explicit(&memo->value, value, memory_order_release);
}
