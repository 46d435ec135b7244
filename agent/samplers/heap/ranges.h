/* ranges.h: the sampled mappings that are live, each counted by its pages that are in memory. All but ranges_exist need
 * the heap's lock.
 *
 * A mapping becomes several ranges when part of it is unmapped. So does an arena, which an allocator fills bit by
 * bit, at the edges of what is in use; a part that has just filled can then go to the stack that filled it.
 *
 *   reserved:   |                                  |
 *   later:      |######|                           |
 *   later:      |######|##########|                |      three ranges, each with a block and a stack of its own
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/samplers/heap/blocks.h"

#pragma GCC visibility push(hidden)

enum mapping_kind {
    MAPPING_NONE,
    MAPPING_OF_BUFFER,
    MAPPING_RESERVED, /* with no promise of memory, or no access yet */
    MAPPING_ARENA,    /* a reservation so large that the call which made it says little of what will fill it */
};

extern _Atomic unsigned range_count;

/* Inline, as every munmap asks. */
static inline bool ranges_exist(void) {
    return range_count != 0;
}

/* sample->bytes is what it would stand for if all of it were in memory. */
void ranges_add(uintptr_t start, size_t size, enum mapping_kind kind, const struct weighed_stack *sample);
/* Returns the kind of a part that was there. */
enum mapping_kind ranges_remove(uintptr_t start, size_t size);
/* Releases no block: those belong to a segment that is no longer ours. */
void ranges_empty(void);

enum recount_manner {
    RECOUNT_ALL,
    RECOUNT_WHERE_IT_GROWS, /* only a range that has just changed, or the start of an empty one */
    RECOUNT_UPWARDS,        /* for a program that is tearing itself down */
};

struct recounted {
    uint64_t growth;
    uintptr_t newly_filled; /* its start, if it is of an arena and was empty before; else 0 */
};

/* Any index is safe. A part that it splits off comes last. */
struct recounted ranges_recount(unsigned index, enum recount_manner manner);
/* Gives the range that starts there another stack. */
void ranges_hand_over(uintptr_t start, const uint64_t *frames, unsigned depth);

#pragma GCC visibility pop
