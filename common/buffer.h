/* buffer.h: bytes that grow. Start from {0}. A failed append sets `failed` and later ones do nothing, so a
 * caller may append freely and check once. Once there is data, a NUL follows it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/cleanup.h"

struct buffer {
    char *data;
    size_t length, capacity;
    bool failed;
};

/* Makes room for `extra` more bytes. */
bool buffer_reserve(struct buffer *buffer, size_t extra);
/* Counts `count` bytes that the caller wrote into reserved room. */
void buffer_commit(struct buffer *buffer, size_t count);
bool buffer_append(struct buffer *buffer, const void *bytes, size_t count);
bool buffer_append_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) bool buffer_printf(struct buffer *buffer, const char *format, ...);
/* The content as a string; never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Empties it and keeps its memory. */
void buffer_clear(struct buffer *buffer);
/* Frees its memory and leaves it as {0}. Suits AUTO. */
void buffer_release(struct buffer *buffer);

/* Grows a malloc'd array, given by its address, to hold at least `count` items. New items are zero. */
MUST_USE bool array_reserve(void *array_address, size_t *capacity, size_t count, size_t item_size);
