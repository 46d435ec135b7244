#include "contract/phrase.h"

#include <stdio.h>
#include <string.h>

struct phrase phrase_of(name_at *names, const char *last_separator) {
    size_t last = 0;
    for (size_t i = 0; names(i); i++)
        if (*names(i))
            last = i;
    struct phrase phrase = {""};
    for (size_t i = 0; names(i); i++) {
        if (!*names(i))
            continue;
        size_t length = strlen(phrase.text);
        const char *separator = i == last ? last_separator : ", ";
        snprintf(phrase.text + length, sizeof phrase.text - length, "%s%s", length ? separator : "", names(i));
    }
    return phrase;
}
