/* phrase.h: lists a table's names in a sentence, for help and errors: "a, b or c". */
#pragma once

#include <stddef.h>

struct phrase {
    char text[256];
};

/* Gives the name at each index from 0, then NULL. A name that is "" is left out. */
typedef const char *name_at(size_t index);

/* `last_separator` is " or " or " and ". */
struct phrase phrase_of(name_at *names, const char *last_separator);
