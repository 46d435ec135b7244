#include "sidecar/upload/attempt.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

enum {
    REPLY_KEPT_BYTES = 4096, /* a server may send the whole profile back */
    ERROR_REPLY_MAX_BYTES = 64 * 1024,
};
#define MIN_TIMEOUT (3 * SECOND)
#define NAME_MAX_AGE (600 * SECOND)

/* ---- The end ---- */

static void end(struct attempt *attempt, const struct verdict *verdict) {
    attempt->ended(attempt->context, attempt, verdict, false);
}

static void end_as_lost(struct attempt *attempt, const char *why) {
    struct verdict verdict = {.action = ACTION_DROP};
    problem_set(&verdict.problem, CAUSE_STORAGE, "A queued profile was lost: %s. Nothing else may write in %s.", why,
                attempt->backend->origin.config->volume);
    attempt->ended(attempt->context, attempt, &verdict, true);
}

/* Any other failure to read is a shortage of memory or descriptors, which passes. */
static bool means_file_is_lost(const struct error *err) {
    return err->code == ENOENT || err->code == EIO;
}

static void end_unprepared(struct attempt *attempt, const struct error *err) {
    if (means_file_is_lost(err))
        end_as_lost(attempt, err->text);
    else
        end(attempt, &(struct verdict){.action = ACTION_RETRY});
}

/* A login page or a mesh's default route also answers 200. */
static bool is_receipt(const struct attempt *attempt) {
    const struct buffer *reply = &attempt->reply_start;
    if (!reply->length)
        return attempt->backend->operations->upload.receipt_may_be_empty;
    bool is_cut_short = reply->length >= REPLY_KEPT_BYTES;
    if (is_cut_short)
        return reply->data[strspn(reply->data, " \t\r\n")] == '{';
    AUTO(release_json) cJSON *json = json_parse(reply->data, reply->length, &(struct error){0});
    return cJSON_IsObject(json);
}

static void on_reply(void *context, struct http_reply *reply) {
    struct attempt *attempt = context;
    struct verdict verdict;
    backend_judge(attempt->backend, &attempt->call, reply, &verdict);
    if (attempt->unreadable) {
        end_as_lost(attempt, "its file cannot be read");
        return;
    }
    if (http_reply_ok(reply) && !is_receipt(attempt))
        verdict_of_garbage(&attempt->backend->origin, "it is not a JSON object", &verdict);
    bool name_is_stale = attempt->by_name && (reply->status == 400 || reply->status == 404);
    if (name_is_stale) {
        attempt->entries[0]->nameless = true;
        verdict = (struct verdict){.action = ACTION_RETRY_NOW};
    }
    end(attempt, &verdict);
}

/* ---- The start ---- */

static void on_reply_data(void *context, const char *bytes, size_t count) {
    struct buffer *kept = &((struct attempt *)context)->reply_start;
    buffer_append(kept, bytes, MIN(count, REPLY_KEPT_BYTES - kept->length));
}

static bool read_body(void *context, size_t offset, char *into, size_t count) {
    struct attempt *attempt = context;
    struct error err;
    if (body_read(&attempt->request.body, offset, into, count, &err))
        return true;
    attempt->unreadable = means_file_is_lost(&err);
    return false;
}

static bool has_outlived_its_name(const struct queued *entry, const struct envelope *envelope) {
    int64_t window_end = envelope->start + envelope->duration;
    return entry->nameless || clock_calendar() - window_end > NAME_MAX_AGE;
}

static bool write_request(struct attempt *attempt, struct error *err) {
    const struct upload_operations *upload = &attempt->backend->operations->upload;
    const struct origin *origin = &attempt->backend->origin;
    struct upload_request *request = &attempt->request;
    if (upload->begin_request)
        upload->begin_request(origin, request);
    for (size_t i = 0; i < attempt->count; i++) {
        struct parcel parcel;
        if (!queue_parcel(attempt->queue, attempt->entries[i], &parcel, err))
            return false;
        if (has_outlived_its_name(attempt->entries[i], &parcel.envelope))
            parcel.envelope.name[0] = '\0';
        attempt->by_name = *parcel.envelope.name;
        upload->add_profile(origin, &parcel, request);
    }
    if (upload->end_request)
        upload->end_request(request);
    if (request->url.failed || request->body.text.failed)
        return error_no_memory(err);
    return true;
}

static void send_request(struct attempt *attempt) {
    struct error err;
    if (!write_request(attempt, &err)) {
        end_unprepared(attempt, &err);
        return;
    }
    const struct http_request request = {.method = attempt->request.method,
                                         .url = attempt->request.url.data,
                                         .body_size = body_size(&attempt->request.body),
                                         .read_body = read_body,
                                         .on_data = on_reply_data,
                                         .reply_limit = ERROR_REPLY_MAX_BYTES,
                                         .timeout = MAX(attempt->backend->origin.config->retry_delay / 2, MIN_TIMEOUT)};
    struct verdict verdict;
    if (!backend_send(attempt->backend, &request, on_reply, attempt, &attempt->call, &verdict))
        end(attempt, &verdict);
}

static void store(struct attempt *attempt) {
    struct parcel parcel;
    struct error err;
    if (!queue_parcel(attempt->queue, attempt->entries[0], &parcel, &err)) {
        end_unprepared(attempt, &err);
        return;
    }
    struct verdict verdict = {.action = ACTION_DONE};
    attempt->backend->operations->store(&attempt->backend->origin, &parcel, &verdict);
    end(attempt, &verdict);
}

void attempt_start(struct attempt *attempt) {
    if (attempt->backend->operations->store)
        store(attempt);
    else
        send_request(attempt);
}

void attempt_release(struct attempt *attempt) {
    http_call_cancel(attempt->call.http);
    buffer_release(&attempt->request.url);
    body_release(&attempt->request.body);
    buffer_release(&attempt->reply_start);
}
