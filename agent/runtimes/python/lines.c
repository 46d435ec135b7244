#include "agent/runtimes/python/lines.h"

/* 3.9: pairs of how far it is to the next line's start, and that line's change. */
static uint32_t in_starts(const uint8_t *table, size_t size, uint32_t line, int64_t offset) {
    for (size_t at = 0; at + 1 < size && offset >= table[at]; at += 2) {
        offset -= table[at];
        line += (uint32_t)(int8_t)table[at + 1];
    }
    return line;
}

/* 3.10: pairs of a range's length and its line's change. */
static uint32_t in_ranges(const uint8_t *table, size_t size, uint32_t line, int64_t offset) {
    enum { NO_LINE = 0x80 };
    for (size_t at = 0; at + 1 < size && offset >= 0; at += 2) {
        line += table[at + 1] == NO_LINE ? 0 : (uint32_t)(int8_t)table[at + 1];
        offset -= table[at];
    }
    return line;
}

/* Six bits a byte, lowest first; the lowest of all is the sign. */
static uint32_t signed_varint(const uint8_t *at, const uint8_t *end) {
    uint32_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*at & 0x3f) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries of several forms. Only an entry's first byte has its top bit set. */
static uint32_t in_locations(const uint8_t *table, size_t size, uint32_t line, int64_t offset) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    for (const uint8_t *at = table, *end = table + size; at < end && offset >= 0; at++) {
        if (!(*at & 0x80))
            continue;
        unsigned form = *at >> 3 & 0xf;
        offset -= 2 * ((*at & 7) + 1);
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(at + 1, end);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
    }
    return line;
}

uint32_t python_line(unsigned minor, const uint8_t *table, size_t size, uint32_t first_line, int64_t offset) {
    if (minor == 9)
        return in_starts(table, size, first_line, offset);
    if (minor == 10)
        return in_ranges(table, size, first_line, offset);
    return in_locations(table, size, first_line, offset);
}
