/* span.h: a stretch of a text that someone else owns, and the questions that identities ask of one. */
#pragma once

#include <string.h>

#include "common/buffer.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERICS DIGITS CAPITALS SMALL_LETTERS

struct span {
    const char *start;
    size_t length;
};

static inline struct span span_of(const char *text) {
    return (struct span){text, strlen(text)};
}

static inline struct span span_first(struct span span, size_t count) {
    return (struct span){span.start, count < span.length ? count : span.length};
}

static inline struct span span_after(struct span span, size_t count) {
    count = span_first(span, count).length;
    return (struct span){span.start + count, span.length - count};
}

static inline struct span span_last(struct span span, size_t count) {
    return span_after(span, count < span.length ? span.length - count : 0);
}

/* NUL past its end. */
static inline char span_at(struct span span, size_t index) {
    return (char)(index < span.length ? span.start[index] : '\0');
}

static inline bool span_equals(struct span span, struct span other) {
    return span.length == other.length && memcmp(span.start, other.start, span.length) == 0;
}

static inline bool span_is(struct span span, const char *text) {
    return span_equals(span, span_of(text));
}

static inline bool span_starts(struct span span, const char *text) {
    return span_is(span_first(span, strlen(text)), text);
}

static inline bool span_ends(struct span span, const char *text) {
    return span_is(span_last(span, strlen(text)), text);
}

/* `words` has a space between each two. */
static inline bool span_is_among(struct span span, const char *words) {
    for (size_t length; *words; words += length + (words[length] == ' '))
        if (span_equals(span, (struct span){words, length = strcspn(words, " ")}))
            return true;
    return false;
}

static inline bool is_one_of(char letter, const char *set) {
    return letter && strchr(set, letter);
}

/* How many of its first characters are in the set. */
static inline size_t span_run(struct span span, const char *set) {
    size_t count = 0;
    while (is_one_of(span_at(span, count), set))
        count++;
    return count;
}

static inline bool span_is_all(struct span span, const char *set) {
    return span.length && span_run(span, set) == span.length;
}

/* What comes before the first character that is in the set. */
static inline struct span span_until(struct span span, const char *set) {
    size_t count = 0;
    while (count < span.length && !is_one_of(span.start[count], set))
        count++;
    return span_first(span, count);
}

static inline bool span_has_any(struct span span, const char *set) {
    return span_until(span, set).length < span.length;
}

/* What comes before the text, or else all. */
static inline struct span span_before(struct span span, const char *text) {
    const char *found = memmem(span.start, span.length, text, strlen(text));
    return found ? span_first(span, (size_t)(found - span.start)) : span;
}

static inline bool span_has(struct span span, const char *text) {
    return span_before(span, text).length < span.length;
}

/* What follows the last such character, or else all. */
static inline struct span span_after_last(struct span span, char letter) {
    const char *found = memrchr(span.start, letter, span.length);
    return found ? span_after(span, (size_t)(found + 1 - span.start)) : span;
}

static inline void span_write(struct buffer *out, struct span span) {
    buffer_append(out, span.start, span.length);
}
