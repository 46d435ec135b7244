/* original.h: from a frame in a script to the function, file and line that its author wrote. */
#pragma once

#include "contract/script_frames.h"
#include "sidecar/source_maps/map_index.h"
#include "sidecar/source_maps/namesakes.h"

struct script_frame {
    const char *name; /* V8's */
    struct script_function function;
    uint32_t distance;                /* from its start to the code being run */
    const struct method_owner *owner; /* or NULL */
};

/* Start from {0}. */
struct original {
    struct buffer name, file;
    uint32_t line;
};

/* False if the map has no source for it, as for a bundler's own code. Sources are relative to `map_path`. */
bool original_find(const struct map_index *index, const char *map_path, struct script_frame frame,
                   struct effort *effort, struct original *original);
void original_release(struct original *original);
