#include "sidecar/upload/uploader.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/timer.h"
#include "sidecar/backends/cloud_api.h"
#include "sidecar/backends/files.h"
#include "sidecar/backends/pyroscope.h"
#include "sidecar/upload/backoff.h"

enum {
    UPLOADS_AT_ONCE = 8,
    UPLOADS_AT_ONCE_FOR_A_CONTAINER = 4,
    BATCH_MAX_PROFILES = CONFIG_MAX_CONTAINERS * PROFILE_TYPE_COUNT,
    REPLY_KEPT_BYTES = 4096, /* a server may send the whole profile back */
    FLUSH_ATTEMPTS = 3,
};
#define FLUSH_RETRY_DELAY (200 * MILLISECOND)
#define UPLOAD_MIN_TIMEOUT (3 * SECOND)
#define NAME_MAX_AGE (600 * SECOND)
#define NEVER INT64_MAX

/* One container's standing with the back end. */
struct lane {
    struct backoff backoff; /* while it has a ceiling, one upload at a time tests the way */
    int64_t not_before;
    bool told_to_wait;
    bool suspect;         /* its last profile was refused, so the next goes alone */
    uint64_t alone_up_to; /* so do those up to this id, which were in a batch that was refused */
    unsigned sending, flush_failures;
    enum cause cause;
};

/* One request. Only Pyroscope takes more than one profile in it. */
struct upload {
    LIST_ENTRY(upload) link;
    struct uploader *uploader;
    struct backend_call call;
    struct body body;
    struct buffer reply_start;
    bool by_name, unreadable;
    size_t count;
    struct queued *entries[BATCH_MAX_PROFILES];
};

struct uploader {
    const struct sidecar_config *config;
    struct backend *backend;
    struct queue *queue;
    struct health *health;
    struct event *timer;
    LIST_HEAD(, upload) uploads;
    unsigned upload_count;
    uint64_t released_up_to;
    enum cause queue_cause;

    void (*flushed)(void *context); /* set while flushing */
    void *flush_context;
    int64_t flush_deadline;
    unsigned identity_failures_before_flush;
    struct lane lanes[];
};

void uploader_wake(struct uploader *uploader) {
    timer_set(uploader->timer, 0);
}

/* ---- The end of an upload ---- */

static void free_upload(struct upload *upload) {
    LIST_REMOVE(upload, link);
    upload->uploader->upload_count--;
    http_call_cancel(upload->call.http);
    body_release(&upload->body);
    buffer_release(&upload->reply_start);
    free(upload);
}

/* Returns when the lane may send again. A batch's lanes share `agreed`, so that they come back together. */
static int64_t hold_back(struct uploader *uploader, struct lane *lane, int64_t asked_delay, int64_t agreed) {
    int64_t now = clock_steady();
    if (lane->not_before > now && (!asked_delay || uploader->flushed))
        return lane->not_before; /* another upload of the same moment has failed already */
    int64_t delay = backoff_next(&lane->backoff);
    lane->told_to_wait = asked_delay > 0;
    lane->flush_failures += uploader->flushed != NULL;
    return lane->not_before = agreed ?: now + (uploader->flushed ? FLUSH_RETRY_DELAY : asked_delay ?: delay);
}

static void conclude(struct upload *upload, const struct verdict *verdict) {
    struct uploader *uploader = upload->uploader;
    enum action action = verdict->action;
    bool settles = action == ACTION_DONE || (action == ACTION_DROP && upload->count == 1);
    if (action != ACTION_DONE)
        queue_count_failed_attempt(uploader->queue);
    int64_t agreed = 0;
    for (size_t i = 0; i < upload->count; i++) {
        struct queued *entry = upload->entries[i];
        struct lane *lane = &uploader->lanes[entry->container];
        entry->sending = false;
        entry->attempts++;
        lane->sending--;
        if (settles || (action == ACTION_RETRY && verdict->problem.cause))
            health_report(uploader->health, &lane->cause, &verdict->problem);
        if (settles) {
            lane->backoff.ceiling = 0;
            lane->suspect = action == ACTION_DROP;
            enum outcome dropped = upload->unreadable ? DROPPED_LOST : DROPPED_REFUSED;
            queue_settle(uploader->queue, entry, action == ACTION_DONE ? OUTCOME_OK : dropped);
        } else if (action == ACTION_DROP) {
            lane->alone_up_to = MAX(lane->alone_up_to, entry->id); /* to find which of the batch it was */
        } else if (action == ACTION_RETRY) {
            agreed = hold_back(uploader, lane, verdict->delay, agreed);
        }
    }
    if (action == ACTION_DONE && queue_bytes(uploader->queue) <= queue_byte_limit(uploader->queue) / 2)
        health_report(uploader->health, &uploader->queue_cause, NULL);
    free_upload(upload);
    uploader_wake(uploader);
}

static void conclude_unreadable(struct upload *upload, const char *why) {
    upload->unreadable = true;
    struct verdict verdict = {.action = ACTION_DROP};
    problem_set(&verdict.problem, CAUSE_STORAGE, "A queued profile was lost: %s. Nothing else may write in %s.", why,
                upload->uploader->config->volume);
    conclude(upload, &verdict);
}

/* A login page or a mesh's default route also answers 200. */
static bool is_receipt(const struct upload *upload) {
    const struct buffer *reply = &upload->reply_start;
    if (!reply->length)
        return upload->uploader->config->backend.kind == BACKEND_PYROSCOPE;
    if (reply->length >= REPLY_KEPT_BYTES)
        return reply->data[strspn(reply->data, " \t\r\n")] == '{';
    AUTO(release_json) cJSON *json = json_parse(reply->data, reply->length, &(struct error){0});
    return cJSON_IsObject(json);
}

static void on_reply(void *context, struct http_reply *reply) {
    struct upload *upload = context;
    struct backend *backend = upload->uploader->backend;
    struct verdict verdict;
    backend_judge(backend, &upload->call, reply, &verdict);
    if (upload->unreadable) {
        conclude_unreadable(upload, "its file cannot be read");
        return;
    }
    if (http_reply_ok(reply) && !is_receipt(upload))
        verdict_of_garbage(&backend->origin, "it is not a JSON object", &verdict);
    if (upload->by_name && (reply->status == 400 || reply->status == 404)) { /* the name has gone stale */
        upload->entries[0]->nameless = true;
        verdict = (struct verdict){.action = ACTION_RETRY_NOW};
    }
    conclude(upload, &verdict);
}

/* ---- The start of an upload ---- */

static void on_reply_data(void *context, const char *bytes, size_t count) {
    struct buffer *kept = &((struct upload *)context)->reply_start;
    buffer_append(kept, bytes, MIN(count, REPLY_KEPT_BYTES - kept->length));
}

static bool read_body(void *context, size_t offset, char *into, size_t count) {
    struct upload *upload = context;
    struct error err;
    if (body_read(&upload->body, upload->uploader->queue, offset, into, count, &err))
        return true;
    upload->unreadable = err.code == ENOENT || err.code == EIO;
    return false;
}

static bool compose(struct upload *upload, struct buffer *url, const char **method, struct error *err) {
    const struct uploader *uploader = upload->uploader;
    const struct origin *origin = &uploader->backend->origin;
    bool pyroscope = uploader->config->backend.kind == BACKEND_PYROSCOPE;
    for (size_t i = 0; i < upload->count; i++) {
        const struct queued *entry = upload->entries[i];
        struct envelope envelope;
        if (!queue_envelope(uploader->queue, entry, &envelope, err))
            return false;
        if (entry->nameless || clock_calendar() - envelope.start - envelope.duration > NAME_MAX_AGE)
            envelope.name[0] = '\0';
        upload->by_name = *envelope.name;
        if (pyroscope)
            pyroscope_add_series(origin, entry, &envelope, &upload->body);
        else
            *method = cloud_api_upload(origin, entry, &envelope, url, &upload->body);
    }
    if (pyroscope) {
        pyroscope_finish(&upload->body);
        buffer_printf(url, "%s" PYROSCOPE_PUSH_PATH, uploader->config->backend.endpoint);
    }
    return !(url->failed || upload->body.text.failed) || error_no_memory(err);
}

static void conclude_unprepared(struct upload *upload, const struct error *err) {
    if (err->code == ENOENT || err->code == EIO)
        conclude_unreadable(upload, err->text);
    else /* short of memory or descriptors, for now */
        conclude(upload, &(struct verdict){.action = ACTION_RETRY});
}

static void send_request(struct upload *upload) {
    struct uploader *uploader = upload->uploader;
    AUTO(buffer_release) struct buffer url = {0};
    struct http_request request = {.read_body = read_body,
                                   .on_data = on_reply_data,
                                   .reply_limit = 64 * 1024,
                                   .timeout = MAX(uploader->config->retry_delay / 2, UPLOAD_MIN_TIMEOUT)};
    struct error err;
    if (!compose(upload, &url, &request.method, &err)) {
        conclude_unprepared(upload, &err);
        return;
    }
    request.url = url.data;
    request.body_size = body_size(&upload->body);
    struct verdict verdict;
    if (!backend_send(uploader->backend, &request, on_reply, upload, &upload->call, &verdict))
        conclude(upload, &verdict);
}

static void write_file(struct upload *upload) {
    const struct uploader *uploader = upload->uploader;
    struct envelope envelope;
    struct error err;
    if (!queue_envelope(uploader->queue, upload->entries[0], &envelope, &err)) {
        conclude_unprepared(upload, &err);
        return;
    }
    struct verdict verdict = {.action = ACTION_DONE};
    if (!files_write(uploader->config, uploader->queue, upload->entries[0], &envelope, &err)) {
        verdict.action = ACTION_RETRY;
        problem_set(&verdict.problem, CAUSE_STORAGE,
                    "A profile cannot be saved: %s. The folder must be writable, and have room.", err.text);
    }
    conclude(upload, &verdict);
}

/* ---- Choosing what goes next ---- */

/* NEVER when time alone will not free it. */
static int64_t due_time(const struct uploader *uploader, const struct queued *entry) {
    const struct lane *lane = &uploader->lanes[entry->container];
    unsigned allowed = lane->backoff.ceiling ? 1 : UPLOADS_AT_ONCE_FOR_A_CONTAINER;
    if (entry->sending || entry->id > uploader->released_up_to || lane->sending >= allowed ||
        lane->flush_failures >= FLUSH_ATTEMPTS)
        return NEVER;
    return lane->not_before;
}

static bool goes_alone(const struct uploader *uploader, const struct queued *entry) {
    const struct lane *lane = &uploader->lanes[entry->container];
    return uploader->config->backend.kind != BACKEND_PYROSCOPE || lane->suspect || entry->id <= lane->alone_up_to;
}

/* The least tried goes first, so a profile that the server chokes on does not block the ones behind it. */
static struct queued *choose(const struct uploader *uploader, int64_t now, int64_t *next_due) {
    struct queued *best = NULL;
    for (struct queued *entry = queue_oldest(uploader->queue); entry; entry = TAILQ_NEXT(entry, link)) {
        int64_t due = due_time(uploader, entry);
        if (due > now)
            *next_due = MIN(*next_due, due);
        else if (!best || entry->attempts < best->attempts)
            best = entry;
    }
    return best;
}

static void fill_batch(struct upload *upload, int64_t now) {
    const struct uploader *uploader = upload->uploader;
    const struct queued *first = upload->entries[0];
    size_t bytes = first->expanded_size;
    for (struct queued *entry = queue_oldest(uploader->queue); entry && upload->count < BATCH_MAX_PROFILES;
         entry = TAILQ_NEXT(entry, link)) {
        if (entry == first || due_time(uploader, entry) > now || goes_alone(uploader, entry) ||
            bytes + entry->expanded_size > PYROSCOPE_MAX_PUSH_BYTES)
            continue;
        bytes += entry->expanded_size;
        upload->entries[upload->count++] = entry;
    }
}

static bool start_upload(struct uploader *uploader, struct queued *first, int64_t now) {
    struct upload *upload = calloc(1, sizeof *upload);
    if (!upload)
        return false;
    upload->uploader = uploader;
    upload->entries[upload->count++] = first;
    if (!goes_alone(uploader, first))
        fill_batch(upload, now);
    for (size_t i = 0; i < upload->count; i++) {
        upload->entries[i]->sending = true;
        uploader->lanes[upload->entries[i]->container].sending++;
    }
    LIST_INSERT_HEAD(&uploader->uploads, upload, link);
    uploader->upload_count++;
    if (uploader->config->backend.kind == BACKEND_FILES)
        write_file(upload);
    else
        send_request(upload);
    return true;
}

/* Returns when it next has something to start. */
static int64_t start_uploads(struct uploader *uploader) {
    /* Pyroscope limits the rate, and one request can carry the whole pod. */
    unsigned at_once = uploader->config->backend.kind == BACKEND_PYROSCOPE ? 1 : UPLOADS_AT_ONCE;
    while (uploader->upload_count < at_once && backend_is_ready(uploader->backend)) {
        int64_t now = clock_steady(), next_due = NEVER;
        struct queued *entry = choose(uploader, now, &next_due);
        if (!entry)
            return next_due;
        if (!start_upload(uploader, entry, now))
            return now + SECOND;
    }
    return NEVER;
}

static void drop_expired(struct uploader *uploader) {
    int64_t oldest_allowed = clock_steady() - SECOND * 3600 * UPLOAD_MAX_AGE_HOURS;
    for (struct queued *entry;
         (entry = queue_oldest(uploader->queue)) && !entry->sending && entry->since < oldest_allowed;)
        queue_settle(uploader->queue, entry, DROPPED_EXPIRED);
}

static void cancel_uploads(struct uploader *uploader) {
    for (struct upload *upload = LIST_FIRST(&uploader->uploads), *next; upload; upload = next) {
        next = LIST_NEXT(upload, link);
        free_upload(upload);
    }
}

/* Returns when to look again, or NEVER once the flush is over. */
static int64_t continue_flush(struct uploader *uploader, int64_t next_due) {
    struct identity *identity = uploader->backend->identity;
    int64_t now = clock_steady();
    if (queue_length(uploader->queue) && !backend_is_ready(uploader->backend) &&
        identity_failures(identity) - uploader->identity_failures_before_flush < FLUSH_ATTEMPTS) {
        identity_hurry(identity);
        next_due = now + FLUSH_RETRY_DELAY;
    }
    if (now < uploader->flush_deadline && (uploader->upload_count || next_due != NEVER))
        return MIN(next_due, uploader->flush_deadline);
    cancel_uploads(uploader);
    for (struct queued *entry; (entry = queue_oldest(uploader->queue));)
        queue_settle(uploader->queue, entry, DROPPED_AT_SHUTDOWN);
    TAKE(uploader->flushed)(uploader->flush_context);
    return NEVER;
}

static void pump(evutil_socket_t fd UNUSED, short what UNUSED, void *context) {
    struct uploader *uploader = context;
    drop_expired(uploader);
    int64_t next_due = start_uploads(uploader);
    if (uploader->flushed)
        next_due = continue_flush(uploader, next_due);
    if (next_due != NEVER)
        timer_set(uploader->timer, next_due - clock_steady());
}

/* ---- Taking profiles in ---- */

static void enqueue(struct uploader *uploader, const struct envelope *envelope, const void *bytes) {
    const struct queue_counts *counts = queue_counts(uploader->queue);
    uint64_t dropped_before = counts->outcomes[DROPPED_FULL];
    struct problem problem = {0};
    struct error err;
    if (!queue_add(uploader->queue, envelope, bytes, &err))
        problem_set(&problem, err.code == EFBIG ? CAUSE_QUEUE_FULL : CAUSE_STORAGE,
                    "A profile was dropped: %s. Raise podprof.dev/sidecar-memory, which sizes the queue.", err.text);
    else if (counts->outcomes[DROPPED_FULL] > dropped_before)
        problem_set(&problem, CAUSE_QUEUE_FULL,
                    "The queue of %zu bytes is full, so the oldest profiles are dropped. Mend what holds up the "
                    "uploads; podprof.dev/sidecar-memory sizes the queue.",
                    queue_byte_limit(uploader->queue));
    if (problem.cause)
        health_report(uploader->health, &uploader->queue_cause, &problem);
}

void uploader_add(struct uploader *uploader, const struct envelope *envelope, const void *bytes) {
    struct envelope stored = *envelope;
    AUTO(buffer_release) struct buffer fitted = {0};
    if (uploader->config->backend.kind == BACKEND_PYROSCOPE) {
        /* One that cannot be fitted goes as it is: the server's limits may be above the defaults. */
        if (pyroscope_fit(bytes, stored.size, &fitted, &(struct error){0}) && fitted.length) {
            bytes = fitted.data;
            stored.size = fitted.length;
        }
        stored.expanded_size = pyroscope_expanded_size(bytes, stored.size);
    }
    enqueue(uploader, &stored, bytes);
    struct lane *lane = &uploader->lanes[stored.container];
    if (*stored.name && !lane->told_to_wait)
        lane->not_before = 0; /* the server has just given this container a turn, so it is back */
}

void uploader_release(struct uploader *uploader) {
    uploader->released_up_to = queue_last_id(uploader->queue);
    uploader_wake(uploader);
}

void uploader_flush(struct uploader *uploader, int64_t time_limit, void (*done)(void *context), void *context) {
    uploader->flushed = done;
    uploader->flush_context = context;
    uploader->flush_deadline = clock_steady() + time_limit;
    if (uploader->backend->identity)
        uploader->identity_failures_before_flush = identity_failures(uploader->backend->identity);
    for (size_t i = 0; i < uploader->config->container_count; i++)
        uploader->lanes[i].not_before = 0;
    uploader_release(uploader);
}

struct uploader *uploader_new(struct event_base *loop, struct backend *backend, struct queue *queue,
                              struct health *health, struct error *err) {
    const struct sidecar_config *config = backend->origin.config;
    struct uploader *uploader = calloc(1, sizeof *uploader + config->container_count * sizeof *uploader->lanes);
    if (!uploader || !(uploader->timer = evtimer_new(loop, pump, uploader))) {
        free(uploader);
        error_no_memory(err);
        return NULL;
    }
    uploader->config = config;
    uploader->backend = backend;
    uploader->queue = queue;
    uploader->health = health;
    for (size_t i = 0; i < config->container_count; i++)
        uploader->lanes[i].backoff = backoff_for_uploads(config->retry_delay);
    uploader_release(uploader); /* what an earlier worker left */
    return uploader;
}

void uploader_free(struct uploader *uploader) {
    if (!uploader)
        return;
    cancel_uploads(uploader);
    event_free(uploader->timer);
    free(uploader);
}
