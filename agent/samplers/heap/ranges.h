/* ranges.h: the sampled mappings that are live. Unlike an allocation, one can be given back in part, and what is left
 * keeps its share of the bytes. All but ranges_exist need the heap's lock.
 *
 *   one range:   |------------------------------------|
 *   unmapped:                 |-----------|
 *   two are left:|-- before --|           |-- after --|      both hold shares of the same block
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/samplers/heap/blocks.h"

#pragma GCC visibility push(hidden)

extern _Atomic unsigned range_count;

/* Inline, as every munmap asks. */
static inline bool ranges_exist(void) {
    return range_count != 0;
}

void ranges_add(uintptr_t start, size_t size, const struct weighed_stack *sample);
/* True if any part was there. */
bool ranges_remove(uintptr_t start, size_t size);
/* Releases no block: those belong to a segment that is no longer ours. */
void ranges_empty(void);

#pragma GCC visibility pop
