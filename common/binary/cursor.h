/* cursor.h: reads DWARF's little-endian numbers one after another, within bounds. A read that fails gives 0 and sets
 * `failed` for good, so a run of reads needs one check at its end. */
#pragma once

#include "common/binary/source.h"

struct cursor {
    uint64_t at, end;                   /* `at` never passes `end` */
    const struct binary_source *source; /* NULL for memory of this process that is known to be readable */
    bool failed;
};

static inline bool cursor_skip(struct cursor *in, uint64_t count) {
    if (count > in->end - in->at) {
        in->at = in->end;
        in->failed = true;
        return false;
    }
    in->at += count;
    return true;
}

/* Splits the next `count` bytes off. */
static inline struct cursor cursor_take(struct cursor *in, uint64_t count) {
    uint64_t start = in->at;
    if (!cursor_skip(in, count))
        return (struct cursor){.failed = true};
    return (struct cursor){start, in->at, in->source, in->failed};
}

/* For cursor_fixed. */
uint64_t cursor_copy(struct cursor *in, uint64_t start, size_t size);

/* `size` is a constant of at most 8, which makes the copy one load and not a call that a sanitizer would see. */
__attribute__((always_inline)) static inline uint64_t cursor_fixed(struct cursor *in, size_t size) {
    uint64_t start = in->at, value = 0;
    if (!cursor_skip(in, size))
        return 0;
    if (__builtin_expect(in->source != NULL, false))
        return cursor_copy(in, start, size);
    __builtin_memcpy(&value, (const void *)start, size);
    return value;
}

enum { LEB_MORE_FOLLOWS = 0x80 };

/* For the two below, once they have read the first byte. */
uint64_t cursor_finish_leb(struct cursor *in, uint64_t byte, bool is_signed);

/* LEB128, which is nearly always one byte. */
static inline uint64_t cursor_unsigned(struct cursor *in) {
    uint64_t byte = cursor_fixed(in, 1);
    return byte & LEB_MORE_FOLLOWS ? cursor_finish_leb(in, byte, false) : byte;
}

/* In two's complement. */
static inline uint64_t cursor_signed(struct cursor *in) {
    return cursor_finish_leb(in, cursor_fixed(in, 1), true);
}
