#include "collector/call.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "collector/api/messages.h"
#include "common/log.h"

#define COMPLAINT_PAUSE SECOND

static void on_abandoned(void *context) {
    struct call *call = context;
    call->exchange = NULL;
    call->query.is_unwanted = true;
}

struct call *call_new(struct collector *collector, struct http_exchange *exchange) {
    struct call *call = calloc(1, sizeof *call);
    if (!call) {
        http_reply_text(exchange, 500, "out of memory");
        return NULL;
    }
    call->collector = collector;
    call->exchange = exchange;
    call->content_type = "application/json";
    call->body_bytes = exchange->body_length;
    collector->upload_bytes += call->body_bytes;
    http_defer(exchange, on_abandoned, call);
    return call;
}

void *call_own(struct call *call, void *memory) {
    if (memory && array_reserve(&call->owned, &call->owned_capacity, call->owned_count + 1, sizeof *call->owned))
        return call->owned[call->owned_count++] = memory;
    free(memory);
    call->reply.failed = true;
    return NULL;
}

void call_free(struct call *call) {
    call->collector->upload_bytes -= call->body_bytes;
    for (size_t i = 0; i < call->owned_count; i++)
        free(call->owned[i]);
    free(call->owned);
    release_json(&call->user);
    release_json(&call->unchecked_namespaces);
    release_json(&call->readable_namespaces);
    upload_release(&call->upload);
    buffer_release(&call->reply);
    free(call);
}

static void run_work(struct job *job, sqlite3 *db) {
    struct call *call = (struct call *)job;
    call->succeeded = call->work(call, db);
}

static void after_work(struct job *job) {
    struct call *call = (struct call *)job;
    if (!call->exchange)
        call_free(call);
    else if (!call->succeeded)
        call_fail(call);
    else
        call->worked(call);
}

void call_submit(struct call *call, struct workers *workers, call_work *work, call_stage *next) {
    if (call->reply.failed) {
        call_refuse(call, ENOMEM, "out of memory");
        return;
    }
    call->job = (struct job){.run = run_work, .done = after_work};
    call->work = work;
    call->worked = next;
    workers_submit(workers, &call->job);
}

static void finish(struct call *call, int status) {
    if (call->exchange) {
        http_exchange_add_header(call->exchange, "Cache-Control", "no-store");
        http_exchange_add_header(call->exchange, "X-Content-Type-Options", "nosniff");
        http_reply_buffer(call->exchange, status, call->content_type, &call->reply);
    }
    call_free(call);
}

void call_reply(struct call *call) {
    finish(call, 200);
}

void call_fail(struct call *call) {
    struct collector *collector = call->collector;
    buffer_clear(&call->reply);
    call->content_type = "application/json";
    int status = api_write_error(&call->reply, &call->err);
    collector->refusals[status]++;
    /* The metric counts them all. The log has examples, so that a fleet's retries cannot flood it. */
    if (call->exchange && status != 404 && clock_steady() - collector->last_complaint >= COMPLAINT_PAUSE) {
        collector->last_complaint = clock_steady();
        log_line(status >= 500 || call->err.code == ENOSPC ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING,
                 LOG_FIELDS("method", call->exchange->method, "path", call->exchange->path), "refused with %d: %s",
                 status, call->err.text);
    }
    if (call->exchange && status == 401)
        http_exchange_add_header(call->exchange, "WWW-Authenticate", "Bearer");
    finish(call, status);
}

void call_refuse(struct call *call, int code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(call->err.text, sizeof call->err.text, format, args);
    va_end(args);
    call->err.code = code;
    call_fail(call);
}

const char *call_text_parameter(struct call *call, const char *name) {
    const char *value = http_exchange_parameter(call->exchange, name);
    return value ? call_own(call, strdup(value)) : NULL;
}

bool call_number_parameter(struct call *call, const char *name, int64_t least, int64_t most, int64_t *out) {
    const char *text = http_exchange_parameter(call->exchange, name);
    if (!text || !*text)
        return true;
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    return (!errno && !*end && *out >= least && *out <= most) ||
           error_set(&call->err, EINVAL, "%s must be a whole number from %" PRId64 " to %" PRId64, name, least, most);
}

const char *call_spelling(struct call *call, const char *name, const char *proto_name) {
    return http_exchange_parameter(call->exchange, name) ? name : proto_name;
}
