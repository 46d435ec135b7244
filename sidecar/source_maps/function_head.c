#include "sidecar/source_maps/function_head.h"

#include <string.h>

#include "sidecar/source_maps/script_text.h"

enum { MAX_CLASS_HEAD_BYTES = 256 };

struct word {
    size_t start, length;
};

static bool is_in_word(char byte) {
    return is_in_identifier((unsigned char)byte) || byte == '#';
}

static size_t before_space(const char *text, size_t at) {
    while (at && isspace((unsigned char)text[at - 1]))
        at--;
    return at;
}

/* Moves back over one of `signs`, if that comes before. */
static bool pass_sign(const char *text, size_t *at, const char *signs) {
    size_t end = before_space(text, *at);
    bool is_there = end && text[end - 1] && strchr(signs, text[end - 1]);
    if (is_there)
        *at = end - 1;
    return is_there;
}

static struct word word_before(const char *text, size_t at) {
    size_t end = before_space(text, at), start = end;
    while (start && is_in_word(text[start - 1]))
        start--;
    return (struct word){start, end - start};
}

static struct word word_after(const char *text, size_t at) {
    struct word word = {at + strspn(text + at, " \t\r\n"), 0};
    while (is_in_word(text[word.start + word.length]))
        word.length++;
    return word;
}

static bool word_is(const char *text, struct word word, const char *expected) {
    return word.length && word.length == strlen(expected) && memcmp(text + word.start, expected, word.length) == 0;
}

static bool pass_word(const char *text, size_t *at, const char *expected) {
    struct word word = word_before(text, *at);
    bool is_there = word_is(text, word, expected);
    if (is_there)
        *at = word.start;
    return is_there;
}

/* `a =` and `a:` declare `a`. For `a.prototype.b =` V8 makes up the name `a.b`. */
static struct word assigned_name(const char *text, size_t at, const char *name) {
    const char *last_dot = strrchr(name, '.');
    if (!pass_sign(text, &at, "=:") || !pass_word(text, &at, last_dot ? last_dot + 1 : name))
        return (struct word){0};
    if (!last_dot)
        return (struct word){at, strlen(name)};
    struct word first = {0};
    while (pass_sign(text, &at, ".")) {
        first = word_before(text, at);
        at = first.start;
    }
    bool begins_name = first.length == strcspn(name, ".") && memcmp(text + first.start, name, first.length) == 0;
    return begins_name ? first : (struct word){0};
}

static struct word class_name(const char *text, size_t keyword, const char *name) {
    struct word own = word_after(text, keyword + strlen("class"));
    return word_is(text, own, name) ? own : assigned_name(text, keyword, name);
}

/* A brace in a string may lead this astray, but then to no class of this name. */
static struct word name_of_class_around(const char *text, size_t at, const char *name) {
    for (size_t depth = 1; depth && at; at--) {
        depth += text[at - 1] == '}';
        depth -= text[at - 1] == '{';
    }
    for (size_t body = at; at && body - at < MAX_CLASS_HEAD_BYTES && !strchr("{};", text[at - 1]);) {
        struct word word = word_before(text, at);
        if (word_is(text, word, "class"))
            return class_name(text, word.start, name);
        at = word.length ? word.start : at - 1;
    }
    return (struct word){0};
}

struct function_head function_head_find(const char *text, size_t start, const char *name) {
    struct word found = {0}, before = word_before(text, start);
    if (word_is(text, word_after(text, start), "class")) { /* a constructor that is not written out */
        found = class_name(text, start, name);
    } else if (pass_word(text, &start, "constructor")) {
        found = name_of_class_around(text, start, name);
    } else {
        if (before.length && !word_is(text, before, "function"))
            start = before.start;
        pass_sign(text, &start, "*");
        pass_word(text, &start, "function");
        pass_word(text, &start, "async");
        found = word_is(text, before, name) ? before : assigned_name(text, start, name);
    }
    return (struct function_head){start, found.start, found.length};
}
