/* script_text.h: walks a script's UTF-8, counting as V8 and source maps do, in UTF-16 units. */
#pragma once

#include <ctype.h>

#include "sidecar/source_maps/stream.h"

/* All count from 0. */
struct text_place {
    uint32_t byte, offset, line, column;
};

struct script_text {
    struct stream stream;
    struct text_place place;
    int last_byte; /* that was passed; 0 before any */
};

void script_text_open(struct script_text *text, struct extent script, struct text_place place, struct effort *effort);
/* These only go forward. False if the line, or the script, ends first. */
bool script_text_go_to(struct script_text *text, uint32_t line, uint32_t column);
bool script_text_go_to_offset(struct script_text *text, uint32_t offset);

/* For the character that begins with this byte; 0 inside one. */
static inline unsigned utf16_units(int byte) {
    return ((byte & 0xc0) != 0x80) + (byte >= 0xf0);
}

static inline bool is_in_identifier(int byte) {
    return isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80;
}
