/* body.h: a JSON request body with queued profiles in it. Their base64 is made as it is sent, so an upload takes the
 * same memory whatever its size. Start from {0}. */
#pragma once

#include "common/buffer.h"
#include "sidecar/upload/queue.h"

struct body {
    struct buffer text; /* the caller appends the JSON around the profiles, and checks `failed` */
    /* private */
    struct body_insert *inserts;
    size_t insert_count, insert_capacity;
};

/* Appends the profile as a JSON string. It must stay in the queue while the body is read. */
void body_add_profile(struct body *body, const struct queued *entry);
size_t body_size(const struct body *body);
MUST_USE bool body_read(const struct body *body, const struct queue *queue, size_t offset, char *into, size_t count,
                        struct error *err);
void body_release(struct body *body);
