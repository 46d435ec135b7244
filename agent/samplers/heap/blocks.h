/* blocks.h: the live heap as the sidecar sees it: a block in the segment for each sample, with its stack and bytes.
 * A freed block waits in a list for another stack of about its size. All of these need the heap's lock. */
#pragma once

#include "agent/samplers/heap/thinning.h"
#include "contract/protocol.h"

#pragma GCC visibility push(hidden)

/* A sampled allocation, with what it stands for. */
struct weighed_stack {
    uint64_t bytes;
    uint32_t objects;
    unsigned depth;
    const uint64_t *frames;
    struct birth birth;
    int64_t began; /* the work on it, or 0 */
};

/* One allocation's block, or that of a range of a mapping. */
struct holding {
    uint32_t block; /* its place in the segment's heap plus one; 0 if there was no room, and it counts as lost */
    uint64_t bytes;
};

/* Forgets all blocks, and makes the next in that many words of this segment. */
void blocks_start(struct segment *segment, uint32_t words);
struct holding blocks_hold(const struct weighed_stack *sample);
/* All of a block, which may be 0. */
struct holding blocks_whole(uint32_t block);
/* Another with the same stack, and no bytes or objects. */
struct holding blocks_copy(const struct holding *holding);
/* With no bytes it is not shown, but is still held. */
void blocks_resize(struct holding *holding, uint64_t bytes);
/* Leaves the holding with no block. */
void blocks_release(struct holding *holding);

#pragma GCC visibility pop
