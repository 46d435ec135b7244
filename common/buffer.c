#include "common/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

enum { LARGE_ITEM_BYTES = 256 };

static size_t grown(size_t capacity, size_t needed) {
    size_t next = capacity + capacity / 2 + 16;
    return next > needed ? next : needed;
}

bool buffer_reserve(struct buffer *buffer, size_t extra) {
    if (buffer->failed)
        return false;
    if (extra < buffer->capacity - buffer->length)
        return true;
    size_t capacity = grown(buffer->capacity + 48, buffer->length + extra + 1);
    char *data = extra < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    data[buffer->length] = '\0';
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_commit(struct buffer *buffer, size_t count) {
    buffer->length += count;
    buffer->data[buffer->length] = '\0';
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t count) {
    if (!buffer_reserve(buffer, count))
        return false;
    if (count)
        memcpy(buffer->data + buffer->length, bytes, count);
    buffer_commit(buffer, count);
    return true;
}

bool buffer_append_text(struct buffer *buffer, const char *text) {
    return buffer_append(buffer, text, strlen(text));
}

bool buffer_printf(struct buffer *buffer, const char *format, ...) {
    for (size_t needed = 0; buffer_reserve(buffer, needed);) {
        size_t room = buffer->capacity - buffer->length;
        va_list args;
        va_start(args, format);
        needed = (size_t)vsnprintf(buffer->data + buffer->length, room, format, args);
        va_end(args);
        if (needed < room) {
            buffer_commit(buffer, needed);
            return true;
        }
        buffer_commit(buffer, 0);
    }
    return false;
}

const char *buffer_text(const struct buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

void buffer_clear(struct buffer *buffer) {
    buffer->length = 0;
    buffer->failed = false;
    if (buffer->data)
        buffer->data[0] = '\0';
}

void buffer_release(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool array_reserve(void *array_address, size_t *capacity, size_t count, size_t item_size) {
    if (count <= *capacity)
        return true;
    char *items;
    memcpy(&items, array_address, sizeof items);
    /* Large items often come alone, as a pod's containers do, and spare ones would only be cleared. */
    size_t next = !*capacity && item_size >= LARGE_ITEM_BYTES ? count : grown(*capacity, count);
    items = reallocarray(items, next, item_size);
    if (!items)
        return false;
    memset(items + *capacity * item_size, 0, (next - *capacity) * item_size);
    memcpy(array_address, &items, sizeof items);
    *capacity = next;
    return true;
}
