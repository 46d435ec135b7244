#include "cli/batch.h"

#include "common/clock.h"

struct batch_progress {
    const struct batch *batch;
    struct http_client *client;
    const struct http_request *base;
    int64_t deadline;
    size_t next, under_way;
};

/* Takes one item after another. */
struct batch_slot {
    struct batch_progress *progress;
    size_t item;
    struct http_call *call;
};

static void on_reply(void *context, struct http_reply *reply);

static void begin_next(struct batch_slot *slot) {
    struct batch_progress *progress = slot->progress;
    const struct batch *batch = progress->batch;
    while (!slot->call && progress->next < batch->count && clock_steady() < progress->deadline) {
        slot->item = progress->next++;
        AUTO(buffer_release) struct buffer url = {0};
        buffer_append_text(&url, progress->base->url);
        if (!batch->write_path(batch->context, slot->item, &url))
            continue;
        struct http_request request = *progress->base;
        request.url = url.data;
        request.timeout = BATCH_REQUEST_SECONDS * SECOND;
        struct http_reply failure = {0};
        if (url.failed)
            error_no_memory(&failure.error);
        else
            slot->call = http_client_send(progress->client, &request, on_reply, slot, &failure.error);
        if (slot->call)
            progress->under_way++;
        else
            batch->take_reply(batch->context, slot->item, &failure);
    }
}

static void on_reply(void *context, struct http_reply *reply) {
    struct batch_slot *slot = context;
    const struct batch *batch = slot->progress->batch;
    slot->call = NULL;
    slot->progress->under_way--;
    batch->take_reply(batch->context, slot->item, reply);
    begin_next(slot);
}

void batch_run(const struct batch *batch, struct http_client *client, const struct http_request *base) {
    struct batch_progress progress = {batch, client, base, .deadline = clock_steady() + BATCH_SECONDS * SECOND};
    struct batch_slot slots[BATCH_MAX_AT_ONCE] = {0};
    for (size_t i = 0; i < batch->at_once && i < COUNT_OF(slots); i++) {
        slots[i].progress = &progress;
        begin_next(&slots[i]);
    }
    while (progress.under_way && event_base_loop(http_client_loop(client), EVLOOP_ONCE) == 0)
        continue;
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        http_call_cancel(slots[i].call);
}
