#include "agent/samplers/heap/filter.h"

#include <string.h>

enum { FIRST_SHIFT = 20, LAST_SHIFT = 10, BITS_PER_SAMPLE = 128 };

/* Each size has its own place, as a thread may still be reading the one before. */
#define PLACE(shift) ((1U << (32 - (shift))) / 8 + 32 * (FIRST_SHIFT - (shift)) + (shift))

static _Alignas(32) uint8_t tables[PLACE(LAST_SHIFT - 1)];
uint8_t *_Atomic heap_filter = &tables[PLACE(FIRST_SHIFT)];

void heap_filter_set(uint8_t *table, uintptr_t address, bool is_held) {
    uint32_t bit = heap_hash(address) >> heap_filter_shift(table);
    uint8_t others = table[bit / 8] & ~(1U << bit % 8);
    __atomic_store_n(&table[bit / 8], others | is_held << bit % 8, __ATOMIC_RELAXED);
}

uint8_t *heap_filter_larger(unsigned samples) {
    unsigned shift = heap_filter_shift(heap_filter);
    return shift > LAST_SHIFT && samples * BITS_PER_SAMPLE > 1U << (32 - shift) ? &tables[PLACE(shift - 1)] : NULL;
}

void heap_filter_empty(void) {
    memset(tables, 0, PLACE(heap_filter_shift(heap_filter) - 1));
    heap_filter = &tables[PLACE(FIRST_SHIFT)];
}
