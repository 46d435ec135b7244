#include "sidecar/backends/shared/body.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/base64.h"

enum { GROUPS_PER_READ = 4096 }; /* base64 turns each group of 3 bytes into 4 */

struct body_insert {
    size_t at; /* in the text */
    struct contents contents;
};

static size_t encoded_size(const struct body_insert *insert) {
    return (insert->contents.size + 2) / 3 * 4;
}

struct json_writer *body_writer(struct body *body) {
    body->writer.out = &body->text;
    return &body->writer;
}

void body_write_profile(struct body *body, const char *key, const struct contents *contents) {
    json_begin_string(body_writer(body), key);
    if (array_reserve(&body->inserts, &body->insert_capacity, body->insert_count + 1, sizeof *body->inserts))
        body->inserts[body->insert_count++] = (struct body_insert){body->text.length, *contents};
    else
        body->text.failed = true;
    json_end_string(body_writer(body));
}

size_t body_size(const struct body *body) {
    size_t size = body->text.length;
    for (size_t i = 0; i < body->insert_count; i++)
        size += encoded_size(&body->inserts[i]);
    return size;
}

/* These two copy as much as lies in one piece, and return how much that was; 0 on failure. */
static size_t read_encoded(const struct contents *contents, size_t offset, char *into, size_t count,
                           struct error *err) {
    char plain[GROUPS_PER_READ * 3];
    size_t group_start = offset / 4 * 3, offset_in_group = offset % 4;
    size_t length = MIN(sizeof plain, contents->size - group_start);
    AUTO(buffer_release) struct buffer encoded = {0};
    if (!contents->read(contents, group_start, plain, length, err))
        return 0;
    if (!base64_encode(&encoded, plain, length))
        return error_no_memory(err);
    count = MIN(count, encoded.length - offset_in_group);
    memcpy(into, encoded.data + offset_in_group, count);
    return count;
}

static size_t read_piece(const struct body *body, size_t offset, char *into, size_t count, struct error *err) {
    size_t text_end = body->text.length;
    for (size_t i = 0; i < body->insert_count; i++) {
        const struct body_insert *insert = &body->inserts[i];
        if (offset < insert->at) {
            text_end = insert->at;
            break;
        }
        if (offset < insert->at + encoded_size(insert))
            return read_encoded(&insert->contents, offset - insert->at, into, count, err);
        offset -= encoded_size(insert); /* so that it counts the text alone */
    }
    if (offset >= text_end)
        return error_set(err, EINVAL, "read past the end of a request");
    count = MIN(count, text_end - offset);
    memcpy(into, body->text.data + offset, count);
    return count;
}

bool body_read(const struct body *body, size_t offset, char *into, size_t count, struct error *err) {
    for (size_t done = 0; done < count;) {
        size_t piece = read_piece(body, offset + done, into + done, count - done, err);
        if (!piece)
            return false;
        done += piece;
    }
    return true;
}

void body_release(struct body *body) {
    buffer_release(&body->text);
    free(body->inserts);
    *body = (struct body){0};
}
