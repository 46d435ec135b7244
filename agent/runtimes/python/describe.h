/* describe.h: gives the name, file and line of what a Python frame is running. Signal-safe. */
#pragma once

#include "agent/runtimes/python/frames.h"
#include "agent/runtimes/python/strings.h"

#pragma GCC visibility push(hidden)

/* Working space for one sample. Start with file_string at 0. */
struct python_naming {
    uintptr_t file_string;
    uint64_t file_hash;
    struct python_text name, file, qualified;
};

/* The frame as the sidecar reads it; or 0 if it has no code, as for a moment while it is pushed or popped. */
uint64_t python_describe_frame(struct reader *reader, struct segment *segment, const struct python_frame *frame,
                               struct python_naming *naming);

#pragma GCC visibility pop
