/* source.h: where the readers of this folder get their bytes: a file, a mapping, or a process's memory. They trust
 * none of it, allocate nothing and take no lock, so they are signal-safe if the source is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct binary_source {
    /* Copies all of the bytes, or fails. `place` is an offset in a file, unless the reader's header says otherwise. */
    bool (*read)(void *context, uint64_t place, void *out, size_t size);
    void *context; /* borrowed */
};

static inline bool binary_read(const struct binary_source *source, uint64_t place, void *out, size_t size) {
    return source->read(source->context, place, out, size);
}
