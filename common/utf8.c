#include "common/utf8.h"

#include <stdint.h>
#include <string.h>

/* The length of the multi-byte character at `bytes`, or 0 if it is ill-formed. */
static size_t character_length(const unsigned char *bytes, size_t available) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = bytes[0] >= 0xf8 ? 0 : bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc0 ? 2 : 0;
    if (!length || length > available)
        return 0;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    return point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff) ? 0 : length;
}

size_t utf8_valid_prefix(const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t at = 0;
    while (at < length) {
        uint64_t word = UINT64_MAX;
        if (length - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        size_t step = !(word & 0x8080808080808080U) ? sizeof word
                      : bytes[at] < 0x80            ? 1
                                                    : character_length(bytes + at, length - at);
        if (!step)
            break;
        at += step;
    }
    return at;
}

void utf8_mend(char *text, size_t length) {
    for (size_t at = 0; (at += utf8_valid_prefix(text + at, length - at)) < length;)
        text[at] = '?';
}
