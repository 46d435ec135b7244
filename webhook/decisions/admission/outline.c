#include "webhook/decisions/admission/outline.h"

enum { OUTLINE_LEVELS = 3 }; /* the review, its request, and that one's object or userInfo */

/* Past the string, or else the byte, at `at`. */
static const char *skip_token(const char *at, const char *end) {
    if (*at != '"')
        return at + 1;
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return at < end ? at + 1 : end;
}

bool review_has_too_many_values(const char *body, size_t length) {
    if (length / 2 < REVIEW_MAX_VALUES)
        return false;
    size_t count = 1;
    for (const char *at = body, *end = body + length; at + 1 < end; at = skip_token(at, end))
        count += *at == ',' || (*at == '[' && at[1] != ']') || (*at == '{' && at[1] != '}');
    return count > REVIEW_MAX_VALUES;
}

bool review_append_outline(struct buffer *out, const char *body, size_t length) {
    long level = 0;
    for (const char *at = body, *end = body + length, *next; at < end; at = next) {
        next = skip_token(at, end);
        level -= *at == ']' || *at == '}';
        if (level <= OUTLINE_LEVELS)
            buffer_append(out, at, (size_t)(next - at));
        level += *at == '[' || *at == '{';
    }
    return !out->failed;
}
