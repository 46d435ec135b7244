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

#pragma GCC visibility pop
