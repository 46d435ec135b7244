/* filter.h: tells every free, in a few instructions, that its address is not that of a live sample.
 * It is a table of bits, by a hash of the address. It starts small enough to stay in the CPU's cache, and doubles as
 * the samples grow. All but heap_may_hold need the heap's lock. */
#pragma once

#include "agent/arch/shortcuts.h"
#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

/* The table in use. An address's bit in it is `hash >> shift`. Each table is placed so that the low five bits of its
 * own address are its shift: one load gives both, and no reader can pair one table with another's shift. */
extern uint8_t *_Atomic heap_filter;
enum { SHIFT_ALIGNMENT = 32 };

static inline uint32_t heap_hash(uintptr_t address) {
    return (uint32_t)address * 0x9e3779b1U;
}

static inline unsigned heap_filter_shift(const uint8_t *table) {
    return (uintptr_t)table % SHIFT_ALIGNMENT;
}

static inline bool heap_may_hold(const void *address) {
    const uint8_t *table = atomic_load_explicit(&heap_filter, memory_order_acquire);
    return UNLIKELY(test_hashed_bit(table, heap_hash((uintptr_t)address)));
}

void heap_filter_set(uint8_t *table, uintptr_t address, bool is_held);
/* An empty table to fill and then store in heap_filter, if the present one is too small for so many; else NULL. */
uint8_t *heap_filter_larger(unsigned samples);
void heap_filter_empty(void);
/* The agent has stopped. It needs no lock. */
void heap_filter_turn_off(void);

#pragma GCC visibility pop
