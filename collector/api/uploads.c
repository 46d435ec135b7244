#include "collector/api/uploads.h"

#include <errno.h>

#include "collector/api/messages.h"

static struct api_request request_of(struct call *call) {
    const char *mask = call_spelling(call, "updateMask", "update_mask");
    return (struct api_request){.project = call->project,
                                .name = call->name,
                                .update_mask = call->name ? http_exchange_parameter(call->exchange, mask) : NULL,
                                .body = call->exchange->body,
                                .body_length = call->exchange->body_length,
                                .namespace = call->own_namespace};
}

static void write_if_read(struct call *call, bool is_read, call_work *work, call_stage *next) {
    http_exchange_drop_body(call->exchange);
    if (is_read)
        call_submit(call, call->collector->writer, work, next);
    else
        call_fail(call);
}

/* A bad request says nothing about the store. */
static bool note_failure(struct call *call, bool is_done) {
    if (!is_done && (call->err.code == ENOSPC || call->err.code == EIO))
        call->collector->store.failure = call->err.code;
    return is_done;
}

static bool register_deployment(struct call *call, UNUSED sqlite3 *db) {
    struct store_writer *store = &call->collector->store;
    return note_failure(call, store_register(store, &call->upload.deployment, clock_calendar(), &call->err));
}

static void wait_for_turn(struct call *call) {
    if (scheduler_wait(call->collector->scheduler, call->exchange, &call->upload.deployment, call->types))
        call_free(call);
    else
        call_refuse(call, ENOMEM, "out of memory");
}

static bool store_upload(struct call *call, UNUSED sqlite3 *db) {
    shelf_give_way(call->collector->names.shelf);
    struct store_writer *store = &call->collector->store;
    if (!note_failure(call, store_add(store, &call->upload, call->own_namespace, clock_calendar(), &call->err)))
        return false;
    store->failure = 0;
    api_write_profile(&(struct json_writer){.out = &call->reply}, &call->upload, false);
    return true;
}

void uploads_create(struct call *call) {
    struct api_request request = request_of(call);
    write_if_read(call, api_read_create(&request, &call->upload, &call->types, &call->err), register_deployment,
                  wait_for_turn);
}

void uploads_update(struct call *call) {
    struct api_request request = request_of(call);
    bool is_read = api_read_update(&request, &call->upload, &call->err);
    call->upload.replicas = scheduler_count_agents(call->collector->scheduler, &call->upload.deployment);
    write_if_read(call, is_read, store_upload, call_reply);
}

void uploads_create_offline(struct call *call) {
    struct api_request request = request_of(call);
    write_if_read(call, api_read_offline(&request, &call->upload, &call->err), store_upload, call_reply);
}
