#include "sidecar/backends/body.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/base64.h"

enum { GROUPS_PER_READ = 4096 }; /* base64 turns each group of 3 bytes into 4 */

struct body_insert {
    size_t at; /* in the text */
    const struct queued *entry;
};

static size_t encoded_size(const struct queued *entry) {
    return (entry->size + 2) / 3 * 4;
}

void body_add_profile(struct body *body, const struct queued *entry) {
    if (!array_reserve(&body->inserts, &body->insert_capacity, body->insert_count + 1, sizeof *body->inserts))
        body->text.failed = true;
    if (buffer_append_text(&body->text, "\"\""))
        body->inserts[body->insert_count++] = (struct body_insert){body->text.length - 1, entry};
}

size_t body_size(const struct body *body) {
    size_t size = body->text.length;
    for (size_t i = 0; i < body->insert_count; i++)
        size += encoded_size(body->inserts[i].entry);
    return size;
}

/* These two copy as much as lies in one piece, and return how much that was; 0 on failure. */
static size_t read_encoded(const struct queue *queue, const struct queued *entry, size_t offset, char *into,
                           size_t count, struct error *err) {
    char plain[GROUPS_PER_READ * 3];
    size_t start = offset / 4 * 3, skip = offset % 4, length = MIN(sizeof plain, entry->size - start);
    AUTO(buffer_release) struct buffer encoded = {0};
    if (!queue_read(queue, entry, start, plain, length, err))
        return 0;
    if (!base64_encode(&encoded, plain, length))
        return error_no_memory(err);
    count = MIN(count, encoded.length - skip);
    memcpy(into, encoded.data + skip, count);
    return count;
}

static size_t read_piece(const struct body *body, const struct queue *queue, size_t offset, char *into, size_t count,
                         struct error *err) {
    size_t text_end = body->text.length;
    for (size_t i = 0; i < body->insert_count; i++) {
        const struct body_insert *insert = &body->inserts[i];
        if (offset < insert->at) {
            text_end = insert->at;
            break;
        }
        if (offset < insert->at + encoded_size(insert->entry))
            return read_encoded(queue, insert->entry, offset - insert->at, into, count, err);
        offset -= encoded_size(insert->entry);
    }
    if (offset >= text_end)
        return error_set(err, EINVAL, "read past the end of a request");
    count = MIN(count, text_end - offset);
    memcpy(into, body->text.data + offset, count);
    return count;
}

bool body_read(const struct body *body, const struct queue *queue, size_t offset, char *into, size_t count,
               struct error *err) {
    for (size_t done = 0, piece = 0; done < count; done += piece)
        if (!(piece = read_piece(body, queue, offset + done, into + done, count - done, err)))
            return false;
    return true;
}

void body_release(struct body *body) {
    buffer_release(&body->text);
    free(body->inserts);
    *body = (struct body){0};
}
