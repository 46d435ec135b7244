/* heap_filter.h: tells every free, in a few instructions, that its address is not that of a live sample.
 * It is a table of bits, by a hash of the address. It starts small enough to stay in the CPU's cache, and doubles as
 * the samples grow. All but heap_may_hold need the heap's lock. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

/* The low five bits of this address say how far to shift a hash, so that one load gives both. */
extern uint8_t *_Atomic heap_filter;

static inline uint32_t heap_hash(uintptr_t address) {
    return (uint32_t)address * 0x9e3779b1U;
}

static inline unsigned heap_filter_shift(const uint8_t *table) {
    return (uintptr_t)table % 32;
}

static inline bool heap_may_hold(const void *address) {
    const uint8_t *table = atomic_load_explicit(&heap_filter, memory_order_acquire);
    uint32_t bit = heap_hash((uintptr_t)address);
#if defined(__x86_64__)
    bool is_set;
    __asm__ volatile("shr %%cl, %1; bt %1, (%2)" : "=@ccc"(is_set), "+r"(bit) : "c"(table));
    return UNLIKELY(is_set);
#else
    bit >>= heap_filter_shift(table);
    return UNLIKELY(table[bit / 8] >> bit % 8 & 1);
#endif
}

void heap_filter_set(uint8_t *table, uintptr_t address, bool is_held);
/* An empty table to fill and then store in heap_filter, if the present one is too small for so many; else NULL. */
uint8_t *heap_filter_larger(unsigned samples);
void heap_filter_empty(void);

#pragma GCC visibility pop
