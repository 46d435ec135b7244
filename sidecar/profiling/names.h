/* names.h: reads the pairs of texts that a process has put in its segment. None of it is trusted. */
#pragma once

#include "contract/protocol.h"
#include "contract/script_frames.h"

struct name_pair {
    uint32_t flags;
    size_t first_length, second_length;
    char first[NAME_MAX_BYTES + 1], second[NAME_MAX_BYTES + 1];
};

/* False if `place` is 0, or holds no name. */
bool names_read(int segment_fd, uint32_t place, struct name_pair *name);
/* False unless it is that of a JavaScript function in a file. */
bool names_script_function(const struct name_pair *name, struct script_function *function);
