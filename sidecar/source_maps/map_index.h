/* map_index.h: finds the mapping for an offset in a script, with neither file in memory. One pass over both checks that
 * they belong together, and leaves checkpoints, from which a look-up reads a few kilobytes of each. */
#pragma once

#include "sidecar/source_maps/mappings.h"
#include "sidecar/source_maps/script_text.h"

/* The caller fills in the two extents, and zeroes the rest. */
struct map_index {
    struct extent script, map;
    struct outline outline;
    uint32_t script_length; /* in UTF-16 units, with no byte order mark */
    bool has_byte_order_mark;
    struct checkpoint *checkpoints;
    size_t count, capacity;
};

/* Fails with ENOMEM if it would hold more than `room` bytes, with ESTALE if the map is another script's, and otherwise
 * with EBADMSG. A failure of `effort` overrules the result. */
MUST_USE bool map_index_build(struct map_index *index, size_t room, struct effort *effort, struct error *err);
size_t map_index_bytes(const struct map_index *index);
void map_index_release(struct map_index *index);

struct map_hit {
    struct text_place place;
    struct mapping mapping; /* the last one at or before it */
    bool is_whole_line;     /* the map knows no columns there */
};

/* False if the code there has no source. */
bool map_index_find(const struct map_index *index, uint32_t offset, struct effort *effort, struct map_hit *hit);
