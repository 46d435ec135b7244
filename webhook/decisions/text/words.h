/* words.h: small questions about text that people typed. A list of words ends with NULL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Kubernetes makes names from these, leaving out vowels and digits that look like them. */
#define GENERATED_ALPHABET "bcdfghjklmnpqrstvwxz2456789"

/* A piece of a longer string. */
struct span {
    const char *at;
    size_t length;
};

/* The arguments for "%.*s". */
#define SPAN_ARGS(span) (int)(span).length, (span).at

static inline struct span span_of(const char *text) {
    return (struct span){text, strlen(text)};
}

static inline bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* False if `text` is NULL. */
static inline bool text_is(const char *text, const char *other) {
    return text && strcmp(text, other) == 0;
}

/* The length up to and including the first `closer`, or of the whole text if it has none. */
static inline size_t text_length_through(const char *text, char closer) {
    const char *found = strchr(text, closer);
    return found ? (size_t)(found + 1 - text) : strlen(text);
}

struct span span_trim(struct span span);
/* Takes the next item of a list parted by commas or white space. False at the end. */
bool words_next(const char **list, struct span *item);
/* The position of `word`, in any letter case, or -1. */
int words_find(const char *const *words, struct span word);
/* The word that takes the fewest edits to reach. */
const char *words_nearest(const char *const *words, struct span word);
/* Edits between two words, where swapping neighbours is one. Only their first 64 bytes count. */
unsigned words_distance(struct span one, struct span other);
