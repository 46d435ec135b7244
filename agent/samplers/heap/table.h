/* table.h: finds a live sample by its address, for the free that ends it. It keeps the filter in step.
 *
 *                  private to the process                                    |  in the segment
 *                                                                            |
 *   hash of the address                                                      |
 *     | top 12 to 22 bits   filter    0 0 1 0 0 0 ...   0: not a sample      |
 *     |                                                                      |
 *     | top 16 bits         buckets       entries                            |  blocks
 *     '-------------------> [ 0 ]                                            |
 *                           [ 7 ] ------> 7: address, holding ---------------+> bytes, objects, frames
 *                           [ 0 ]            next                            |
 *                            ...             '-> 2: address, holding --------+> bytes, objects, frames
 *                                                   next = 0                 |
 *
 * Entry 0 means none. Free entries are chained through `next` too. All but the first two need the heap's lock. */
#pragma once

#include <stdbool.h>

#include "agent/samplers/heap/blocks.h"

#pragma GCC visibility push(hidden)

/* Without the lock it is safe, but the answer holds only if nothing was edited meanwhile. */
bool table_has(uintptr_t address);
uint32_t table_count(void);
/* Replaces any sample at that address. */
void table_add(uintptr_t address, const struct weighed_stack *sample);
struct birth table_remove(uintptr_t address);
/* Gives a sample another address. False if there is none. */
bool table_move(uintptr_t from, uintptr_t to);
/* Releases no block: those belong to a segment that is no longer ours. */
void table_empty(void);

#pragma GCC visibility pop
