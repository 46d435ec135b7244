#include "common/binary/cursor.h"

enum { DIGIT_BITS = 7, DIGIT_MASK = 0x7f, MORE_FOLLOWS = 0x80, SIGN = 0x40 };

static inline uint64_t read_leb(struct cursor *in, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        uint64_t byte = cursor_fixed(in, 1);
        value |= (byte & DIGIT_MASK) << shift;
        if (!(byte & MORE_FOLLOWS))
            return is_signed && byte & SIGN ? value | UINT64_MAX << DIGIT_BITS << shift : value;
    }
    return value;
}

uint64_t cursor_unsigned(struct cursor *in) {
    return read_leb(in, false);
}

uint64_t cursor_signed(struct cursor *in) {
    return read_leb(in, true);
}
