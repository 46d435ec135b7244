/* strings.h: reads the interpreter's strings. Signal-safe. */
#pragma once

#include "agent/runtimes/python/reader.h"
#include "contract/protocol.h"

#pragma GCC visibility push(hidden)

/* UTF-8. A longer one loses its beginning. */
struct python_text {
    size_t length;
    char bytes[NAME_MAX_BYTES];
};

/* False if there is no string at that address. */
bool python_read_text(struct reader *reader, uintptr_t string, struct python_text *text);

static inline bool python_text_ends_with(const struct python_text *text, const char *ending) {
    size_t length = strlen(ending);
    return text->length >= length && memcmp(text->bytes + text->length - length, ending, length) == 0;
}

#pragma GCC visibility pop
