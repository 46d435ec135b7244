#include "sidecar/source_maps/script_text.h"

void script_text_open(struct script_text *text, struct extent script, struct text_place place, struct effort *effort) {
    stream_open(&text->stream, script, place.byte, effort);
    text->place = place;
    text->last_byte = 0;
}

static inline bool pass_character(struct script_text *text) {
    int byte = stream_next(&text->stream);
    if (byte == STREAM_END)
        return false;
    while (byte >= 0x80 && stream_peek(&text->stream) != STREAM_END && !utf16_units(stream_peek(&text->stream)))
        stream_next(&text->stream);
    struct text_place *place = &text->place;
    place->byte = stream_position(&text->stream);
    place->offset += utf16_units(byte);
    place->line += byte == '\n';
    place->column = byte == '\n' ? 0 : place->column + utf16_units(byte);
    text->last_byte = byte;
    return true;
}

bool script_text_go_to(struct script_text *text, uint32_t line, uint32_t column) {
    while (text->place.line < line)
        if (!pass_character(text))
            return false;
    while (text->place.column < column)
        if (stream_peek(&text->stream) == '\n' || !pass_character(text))
            return false;
    return true;
}

bool script_text_go_to_offset(struct script_text *text, uint32_t offset) {
    while (text->place.offset < offset)
        if (!pass_character(text))
            return false;
    return true;
}
