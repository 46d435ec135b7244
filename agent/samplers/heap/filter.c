#include "agent/samplers/heap/filter.h"

#include <string.h>

#include "agent/core/room.h"

enum { FIRST_SHIFT = 20, LAST_SHIFT = 10, BITS_PER_SAMPLE = 128 };

#define BITS(shift) (1U << (32 - (shift)))

/* Each size has its own place in `tables`, as a thread may still be reading the one before. A table starts at its own
 * size, which leaves room for all the smaller ones; plus 32 for each of those, which keeps them from overlapping;
 * plus its shift, which puts that in the low bits of its address.
 *
 *   shift                    20                    19                    18               10
 *   tables   | unused |     512 B     | gap |     1 KiB     | gap |     2 KiB     | ... | 512 KiB |
 *   place             512 + 0 + 20          1024 + 32 + 19        2048 + 64 + 18
 */
#define PLACE(shift) (BITS(shift) / 8 + SHIFT_ALIGNMENT * (FIRST_SHIFT - (shift)) + (shift))
#define END_OF(shift) PLACE((shift)-1)

LARGE_TABLE(uint8_t, tables, END_OF(LAST_SHIFT));

/* In use before the first sample, and while the agent is off. */
static _Alignas(SHIFT_ALIGNMENT) uint8_t empty_table[FIRST_SHIFT + BITS(FIRST_SHIFT) / 8];
uint8_t *_Atomic heap_filter = &empty_table[FIRST_SHIFT];

void heap_filter_turn_off(void) {
    heap_filter = &empty_table[FIRST_SHIFT];
}

void heap_filter_set(uint8_t *table, uintptr_t address, bool is_held) {
    uint32_t bit = heap_hash(address) >> heap_filter_shift(table);
    uint8_t others = table[bit / 8] & ~(1U << bit % 8);
    __atomic_store_n(&table[bit / 8], others | is_held << bit % 8, __ATOMIC_RELAXED);
}

uint8_t *heap_filter_larger(unsigned samples) {
    unsigned shift = heap_filter_shift(heap_filter);
    bool is_crowded = samples * BITS_PER_SAMPLE > BITS(shift);
    return is_crowded && shift > LAST_SHIFT ? &tables[PLACE(shift - 1)] : NULL;
}

void heap_filter_empty(void) {
    memset(tables, 0, END_OF(heap_filter_shift(heap_filter)));
    heap_filter = &tables[PLACE(FIRST_SHIFT)];
}
