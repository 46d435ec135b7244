/* cursor.h: reads DWARF's little-endian numbers one after another, within bounds. A read that fails gives 0 and sets
 * `failed` for good, so a run of reads needs one check at its end. */
#pragma once

#include "common/binary/source.h"

struct cursor {
    uint64_t at, end;
    const struct binary_source *source; /* NULL for memory of this process that is known to be readable */
    bool failed;
};

static inline bool cursor_skip(struct cursor *in, uint64_t count) {
    in->failed |= in->at > in->end || count > in->end - in->at;
    in->at = in->failed ? in->end : in->at + count;
    return !in->failed;
}

/* Splits the next `count` bytes off. */
static inline struct cursor cursor_take(struct cursor *in, uint64_t count) {
    uint64_t start = in->at;
    if (!cursor_skip(in, count))
        return (struct cursor){.failed = true};
    return (struct cursor){start, in->at, in->source, false};
}

/* `size` is a constant of at most 8, which makes the copy one load and not a call that a sanitizer would see. */
__attribute__((always_inline)) static inline uint64_t cursor_fixed(struct cursor *in, size_t size) {
    uint64_t start = in->at, value = 0;
    if (!cursor_skip(in, size))
        return 0;
    if (__builtin_expect(!in->source, true)) {
        __builtin_memcpy(&value, (const void *)start, size);
        return value;
    }
    uint64_t copy = 0;
    in->failed = !binary_read(in->source, start, &copy, size);
    return in->failed ? 0 : copy;
}

/* LEB128. A signed number comes in two's complement. */
uint64_t cursor_unsigned(struct cursor *in);
uint64_t cursor_signed(struct cursor *in);
