#include "agent/runtimes/python/strings.h"

#include "agent/runtimes/python/interpreter.h"
#include "agent/runtimes/shared/text.h"

/* A string's state, from text_kind_shift up. */
enum { WIDTH_MASK = 7, IS_COMPACT = 8, IS_ASCII = 16 };

static const struct python_offsets *const at = &python.layout.at;

static bool is_valid_state(unsigned state) {
    unsigned width = state & WIDTH_MASK;
    return width == 1 || (!(state & IS_ASCII) && (width == 2 || width == 4));
}

static uintptr_t characters_of(struct reader *reader, uintptr_t string, unsigned state) {
    if (!(state & IS_COMPACT))
        return reader_word(reader, string, at->text_wide_data);
    return string + (state & IS_ASCII ? at->text_ascii_data : at->text_wide_data);
}

static uint32_t encodable(uint32_t point) {
    bool is_surrogate = point >= 0xd800 && point < 0xe000;
    return point == 0 || point > 0x10ffff || is_surrogate ? REPLACEMENT_CHARACTER : point;
}

bool python_read_text(struct reader *reader, uintptr_t string, struct python_text *text) {
    const char *header = reader_view(reader, string, at->text_ascii_data);
    if (!header)
        return false;
    unsigned state = (unsigned)int_in(header, at->text_state) >> python.layout.text_kind_shift;
    if (!is_valid_state(state))
        return false;
    size_t width = state & WIDTH_MASK, whole = word_in(header, at->text_length);
    size_t limit = state & IS_ASCII ? sizeof text->bytes : sizeof text->bytes / UTF8_MAX_BYTES;
    size_t count = whole < limit ? whole : limit;
    const char *ending =
        reader_view(reader, characters_of(reader, string, state) + (whole - count) * width, count * width);
    if (!ending)
        return false;
    if (state & IS_ASCII) {
        memcpy(text->bytes, ending, count);
        text->length = count;
        return true;
    }
    text->length = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t point = 0;
        memcpy(&point, ending + i * width, width);
        text->length += put_utf8(text->bytes + text->length, encodable(point));
    }
    return true;
}
