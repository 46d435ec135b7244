#include "webhook/decisions/policy/pattern.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/buffer.h"
#include "webhook/decisions/text/words.h"

enum { MAX_GROUP_DEPTH = 16 };

static const char *class_members(char letter) {
    switch (letter) {
    case 'd':
        return "0-9";
    case 'w':
        return "A-Za-z0-9_";
    case 's':
        return " \t";
    default:
        return NULL;
    }
}

/* POSIX has no escapes inside [...]; there a literal - goes last. Returns the closing bracket, or NULL. */
static const char *translate_class(const char *at, struct buffer *out, struct error *err) {
    const char *first = at + 1 + (at[1] == '^');
    bool has_dash = false;
    buffer_append(out, at, (size_t)(first - at));
    for (at = first; *at && (*at != ']' || at == first); at++) {
        const char *named_end = at[0] == '[' && at[1] == ':' ? strstr(at, ":]") : NULL;
        if (named_end) {
            buffer_append(out, at, (size_t)(named_end + 2 - at));
            at = named_end + 1;
        } else if (*at == '\\' && class_members(at[1])) {
            buffer_append_text(out, class_members(*++at));
        } else if (*at == '\\' && at[1] == '-') {
            has_dash = true;
            at++;
        } else if (*at == '-' && at[1] == ']') {
            has_dash = true;
        } else if (*at == '\\' && (isalnum((unsigned char)at[1]) || at[1] == (at == first ? '^' : ']'))) {
            /* Without its backslash it would mean something else. */
            error_set(err, EINVAL, "\\%c is not supported there, inside [...]", at[1]);
            return NULL;
        } else {
            if (*at == '\\' && at[1])
                at++;
            buffer_append(out, at, 1);
        }
    }
    buffer_append_text(out, has_dash ? "-]" : "]");
    if (!*at)
        error_set(err, EINVAL, "a [ is never closed");
    return *at ? at : NULL;
}

/* Returns the last byte of the atom at `at`, or NULL. */
static const char *translate_atom(const char *at, struct buffer *out, struct error *err) {
    if (*at == '[')
        return translate_class(at, out, err);
    if (*at == '\\' && class_members(at[1])) {
        buffer_printf(out, "[%s]", class_members(at[1]));
        return at + 1;
    }
    if (*at == '\\' && (!at[1] || isalnum((unsigned char)at[1]))) {
        error_set(err, EINVAL, "\\%.1s is not supported", at + 1);
        return NULL;
    }
    size_t length = *at == '\\' ? 2 : 1;
    buffer_append(out, at, length);
    return at + length - 1;
}

/* How many copies of its atom the repetition at `at` makes. */
static unsigned long copies(const char *at) {
    if (*at != '{')
        return *at == '+' ? 2 : 1;
    char *end;
    unsigned long least = strtoul(at + 1, &end, 10), most = *end == ',' ? strtoul(end + 1, NULL, 10) : 0;
    most = most > least ? most : least;
    return most < PATTERN_MAX_EXPANDED ? most + 1 : PATTERN_MAX_EXPANDED + 1;
}

static bool translate(const char *pattern, struct buffer *out, struct error *err) {
    unsigned long sizes[MAX_GROUP_DEPTH + 1] = {0}; /* of each open group, in atoms, with repeats written out */
    unsigned long last = 0;                         /* the size of what a repetition here would repeat */
    size_t depth = 0;
    for (const char *at = pattern; *at; at++) {
        if (*at == '(') {
            if (depth == MAX_GROUP_DEPTH)
                return error_set(err, E2BIG, "groups are nested deeper than the limit of %d", MAX_GROUP_DEPTH);
            sizes[++depth] = last = 0;
            buffer_append(out, "(", 1);
            if (at[1] == '?' && at[2] == ':')
                at += 2;
        } else if (*at == ')' && depth) {
            last = sizes[depth--] + 1;
            sizes[depth] += last;
            buffer_append(out, ")", 1);
        } else if (strchr("*+?{", *at)) {
            if (!last)
                return error_set(err, EINVAL,
                                 "%c has nothing to repeat; flags, look-arounds and lazy forms are not supported", *at);
            sizes[depth] += last * (copies(at) - 1);
            last = 0;
            size_t length = *at == '{' ? text_length_through(at, '}') : 1;
            buffer_append(out, at, length);
            at += length - 1;
        } else {
            last = !strchr("|^$", *at);
            sizes[depth]++;
            at = translate_atom(at, out, err);
            if (!at)
                return false;
        }
        if (sizes[depth] > PATTERN_MAX_EXPANDED)
            return error_set(err, E2BIG, "it repeats to more than the limit of %d atoms", PATTERN_MAX_EXPANDED);
    }
    return !out->failed || error_no_memory(err);
}

bool pattern_compile(const char *pattern, regex_t *out, struct error *err) {
    if (strlen(pattern) > PATTERN_MAX_BYTES)
        return error_set(err, E2BIG, "it is longer than the limit of %d bytes", PATTERN_MAX_BYTES);
    AUTO(buffer_release) struct buffer posix = {0};
    if (!translate(pattern, &posix, err))
        return false;
    int code = regcomp(out, buffer_text(&posix), REG_EXTENDED | REG_NOSUB);
    char reason[128];
    regerror(code, out, reason, sizeof reason);
    return code == 0 || error_set(err, EINVAL, "%s", reason);
}
