#include "common/binary/cursor.h"

enum { DIGIT_BITS = 7, DIGIT_MASK = 0x7f, SIGN = 0x40 };

uint64_t cursor_copy(struct cursor *in, uint64_t start, size_t size) {
    uint64_t value = 0;
    if (binary_read(in->source, start, &value, size))
        return value;
    in->failed = true;
    return 0;
}

uint64_t cursor_finish_leb(struct cursor *in, uint64_t byte, bool is_signed) {
    uint64_t value = byte & DIGIT_MASK;
    unsigned bits = DIGIT_BITS;
    for (; byte & LEB_MORE_FOLLOWS && bits < 64; bits += DIGIT_BITS) {
        byte = cursor_fixed(in, 1);
        value |= (byte & DIGIT_MASK) << bits;
    }
    bool is_negative = is_signed && byte & SIGN && bits < 64;
    return is_negative ? value | UINT64_MAX << bits : value;
}
