#include "contract/capture.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static bool refuse(struct capture_request *request, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(request->mistake, sizeof request->mistake, format, arguments);
    va_end(arguments);
    return false;
}

static const char *after(const char *word, const char *prefix) {
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static bool read_types(const char *text, struct capture_request *request) {
    struct profile_type_list list = profile_types_parse(text);
    request->types = list.types;
    bool is_cut_by_a_space = *text && text[strlen(text) - 1] == ',';
    if (list.types && !list.unknown && !is_cut_by_a_space)
        return true;
    return refuse(request, CAPTURE_TYPES_WORD "%s is not a list, with commas and no spaces, of %s", text,
                  profile_types_phrase(" and ").text);
}

static bool read_seconds(const char *text, struct capture_request *request) {
    unsigned long seconds = text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);
    if (seconds < 1 || seconds > CAPTURE_MAX_SECONDS)
        return refuse(request, CAPTURE_SECONDS_WORD "%s is not a whole number from 1 to %d", text, CAPTURE_MAX_SECONDS);
    request->seconds = (unsigned)seconds;
    return true;
}

static bool read_word(const char *word, struct capture_request *request) {
    const char *types = after(word, CAPTURE_TYPES_WORD), *seconds = after(word, CAPTURE_SECONDS_WORD);
    if (types)
        return read_types(types, request);
    if (seconds)
        return read_seconds(seconds, request);
    if (strcmp(word, CAPTURE_KEEP_WORD) == 0)
        request->keeps = true;
    else if (strchr(word, '='))
        return refuse(request, "%s is none of " CAPTURE_TYPES_WORD "LIST, " CAPTURE_SECONDS_WORD "N and %s", word,
                      CAPTURE_KEEP_WORD);
    return true;
}

bool capture_request_parse(const char *value, struct capture_request *request) {
    *request = (struct capture_request){0};
    char words[CAPTURE_MAX_VALUE_BYTES + 1], *rest = words;
    if (snprintf(words, sizeof words, "%s", value) > CAPTURE_MAX_VALUE_BYTES)
        return refuse(request, "it is longer than the limit of %d bytes", CAPTURE_MAX_VALUE_BYTES);
    while (rest)
        if (!read_word(strsep(&rest, " \t\r\n"), request))
            return false;
    return true;
}
