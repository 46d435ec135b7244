#include "webhook/decisions/policy/pattern_syntax.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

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

/* ---- Bracket expressions ----------------------------------------------------------------------------------------- */

/* If `at` begins [:alpha:], [.a.] or [=a=], the second of its marks; else NULL. */
static const char *find_closing_mark(const char *at) {
    bool is_marked = at[0] == '[' && at[1] && strchr(":.=", at[1]);
    return is_marked ? strstr(at + 2, (char[]){at[1], ']', '\0'}) : NULL;
}

/* Writes [...] as POSIX has it: with no escapes, and a literal - last. Returns the closing bracket, or NULL. */
static const char *unescape_class(const char *at, struct buffer *out, struct error *err) {
    const char *first = at + 1 + (at[1] == '^');
    bool has_dash = false;
    buffer_append(out, at, (size_t)(first - at));
    for (at = first; *at && (*at != ']' || at == first); at++) {
        const char *named_end = find_closing_mark(at);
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

static void write_byte(struct buffer *out, char byte) {
    buffer_printf(out, "\\x%02x", (unsigned char)byte);
}

/* One item of a POSIX bracket expression. */
struct element {
    char mark;        /* the : of [:alpha:], the . of [.a.], the = of [=a=]; NUL for a plain byte */
    struct span text; /* between the marks, or the byte */
};

/* Returns what follows the element, or NULL if it is none. */
static const char *read_element(const char *at, struct element *out) {
    *out = (struct element){.text = {at, 1}};
    if (at[0] != '[' || !at[1] || !strchr(":.=", at[1]))
        return *at ? at + 1 : NULL;
    const char *end = find_closing_mark(at);
    if (!end)
        return NULL;
    *out = (struct element){at[1], {at + 2, (size_t)(end - at - 2)}};
    const char *const *names = WORDS("alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
                                     "space", "upper", "xdigit");
    bool is_known = out->mark == ':' ? words_find(names, out->text) >= 0 : out->text.length == 1;
    return is_known ? end + 2 : NULL;
}

static bool can_bound_range(const struct element *element) {
    return element->mark != ':' && element->mark != '=';
}

/* Writes one element, or a range of two. Returns what follows, or NULL. */
static const char *translate_member(const char *at, bool is_first, struct buffer *out) {
    struct element low, high;
    bool is_stray_dash = *at == '-' && !is_first && at[1] != ']';
    at = is_stray_dash ? NULL : read_element(at, &low);
    if (!at)
        return NULL;
    if (low.mark == ':')
        buffer_printf(out, "[:%.*s:]", SPAN_ARGS(low.text));
    else
        write_byte(out, *low.text.at);
    if (!can_bound_range(&low) || at[0] != '-' || at[1] == ']')
        return at;
    at = read_element(at + 1, &high);
    if (!at || !can_bound_range(&high))
        return NULL;
    buffer_append_text(out, "-");
    write_byte(out, *high.text.at);
    return at;
}

/* Returns the closing bracket, or NULL. */
static const char *translate_class(const char *start, struct buffer *out, struct error *err) {
    AUTO(buffer_release) struct buffer posix = {0};
    const char *end = unescape_class(start, &posix, err);
    if (!end || (posix.failed && !error_no_memory(err)))
        return NULL;
    const char *first = posix.data + 1 + (posix.data[1] == '^'), *at = first;
    buffer_append(out, posix.data, (size_t)(first - posix.data));
    while (at && (*at != ']' || at == first))
        at = translate_member(at, at == first, out);
    buffer_append_text(out, "]");
    if (at && !at[1])
        return end;
    error_set(err, EINVAL, "%.*s has a bad range or class name", (int)(end + 1 - start), start);
    return NULL;
}

/* ---- The rest ---------------------------------------------------------------------------------------------------- */

/* GNU's anchors: the start and the end of a word, and of the text. */
static const char *anchor_for(const char *at) {
    static const char marks[] = "<>`'";
    static const char *const anchors[] = {"\\b(?=\\w)", "\\b(?<=\\w)", "^", "$"};
    const char *mark = at[0] == '\\' && at[1] ? strchr(marks, at[1]) : NULL;
    return mark ? anchors[mark - marks] : NULL;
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
    const char *last = at + (*at == '\\');
    if (anchor_for(at))
        buffer_append_text(out, anchor_for(at));
    else if (strchr(".|^$", *at))
        buffer_append(out, at, 1);
    else
        write_byte(out, *last);
    return last;
}

struct repetition {
    unsigned long least, most;
    bool is_endless;
};

static const char *read_count(const char *at, unsigned long *count) {
    for (*count = 0; isdigit((unsigned char)*at); at++)
        *count = MIN(*count * 10 + (unsigned long)(*at - '0'), PATTERN_MAX_EXPANDED);
    return at;
}

/* Reads *, +, ?, {n}, {n,}, {,m} or {n,m}. Returns its last byte, or NULL. */
static const char *read_repetition(const char *at, struct repetition *out) {
    *out = (struct repetition){.least = *at == '+', .most = 1, .is_endless = *at != '?'};
    if (*at != '{')
        return at;
    const char *comma = read_count(at + 1, &out->least), *end = comma;
    out->most = out->least;
    if (*comma == ',')
        end = read_count(comma + 1, &out->most);
    out->is_endless = end == comma + 1;
    return *end == '}' && end > at + 1 && (out->is_endless || out->least <= out->most) ? end : NULL;
}

struct translation {
    struct buffer *out;
    unsigned long sizes[MAX_GROUP_DEPTH + 1]; /* of each open group, in atoms, with repeats written out */
    size_t depth;
    unsigned long last_size; /* of what a repetition here would repeat; 0 if nothing can be */
    const char *last_atom;   /* its text, unless it is a group */
};

/* Returns its last byte, or NULL. */
static const char *translate_repetition(struct translation *state, const char *at, struct error *err) {
    struct repetition times;
    const char *end = read_repetition(at, &times);
    if (!state->last_size) {
        error_set(err, EINVAL, "%c has nothing to repeat; flags, look-arounds and lazy forms are not supported", *at);
        return NULL;
    }
    if (!end) {
        error_set(err, EINVAL, "a { must begin a count, such as {2} or {1,3}");
        return NULL;
    }
    unsigned long more_copies = *at == '{' ? MAX(times.least, times.most) : times.least;
    state->sizes[state->depth] += state->last_size * more_copies;
    state->last_size = 0;
    if (!times.is_endless) {
        buffer_printf(state->out, "{%lu,%lu}", times.least, times.most);
    } else if (times.least && state->last_atom) {
        /* For x+ the matcher would keep a state for each count, and so more of them the longer the subject is. */
        buffer_printf(state->out, "{%lu}", times.least);
        translate_atom(state->last_atom, state->out, err);
        buffer_append_text(state->out, "*");
    } else {
        buffer_printf(state->out, "{%lu,}", times.least);
    }
    return end;
}

/* Returns the last byte that it took, or NULL. */
static const char *translate_next(struct translation *state, const char *at, struct error *err) {
    if (strchr("*+?{", *at))
        return translate_repetition(state, at, err);
    if (*at == '(' && state->depth == MAX_GROUP_DEPTH) {
        error_set(err, E2BIG, "groups are nested deeper than the limit of %d", MAX_GROUP_DEPTH);
        return NULL;
    }
    if (*at == '(') {
        state->sizes[++state->depth] = state->last_size = 0;
        buffer_append_text(state->out, "(?:");
        return text_starts_with(at, "(?:") ? at + 2 : at;
    }
    if (*at == ')' && state->depth) {
        state->last_size = state->sizes[state->depth--] + 1;
        state->sizes[state->depth] += state->last_size;
        state->last_atom = NULL;
        buffer_append_text(state->out, ")");
        return at;
    }
    state->last_size = !strchr("|^$", *at) && !anchor_for(at);
    state->last_atom = at;
    state->sizes[state->depth]++;
    return translate_atom(at, state->out, err);
}

bool pattern_translate(const char *pattern, struct buffer *out, struct error *err) {
    struct translation state = {.out = out};
    for (const char *at = pattern; *at; at++) {
        at = translate_next(&state, at, err);
        if (!at)
            return false;
        if (state.sizes[state.depth] > PATTERN_MAX_EXPANDED)
            return error_set(err, E2BIG, "it repeats to more than the limit of %d atoms", PATTERN_MAX_EXPANDED);
    }
    return !state.depth || error_set(err, EINVAL, "a ( is never closed");
}
