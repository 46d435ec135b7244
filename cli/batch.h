/* batch.h: makes many GET requests of one server, a few at a time. */
#pragma once

#include "common/http/client.h"

enum { BATCH_MAX_AT_ONCE = 32, BATCH_REQUEST_SECONDS = 10, BATCH_SECONDS = 60 };

/* Items are numbered from 0. Those that are left after BATCH_SECONDS are not begun. */
struct batch {
    size_t count, at_once;
    /* Appends the item's path. False leaves the item out. */
    bool (*write_path)(void *context, size_t item, struct buffer *path);
    /* Called once for each item that has a path, also if its request failed. */
    void (*take_reply)(void *context, size_t item, const struct http_reply *reply);
    void *context;
};

/* Returns when all is done. Each request is `base`, with the path after its `url`. */
void batch_run(const struct batch *batch, struct http_client *client, const struct http_request *base);
