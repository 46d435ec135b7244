#include "webhook/server/resource_watch.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/log.h"
#include "common/timer.h"
#include "webhook/decisions/admission/review.h"

#define METADATA_ONLY(kind) "Accept: application/json;as=" kind ";g=meta.k8s.io;v=v1"

static void start_over(struct resource_watch *watch, int64_t delay) {
    http_call_cancel(TAKE(watch->call));
    buffer_release(&watch->unfinished_line);
    timer_set(watch->retry, delay);
}

static void fail(struct resource_watch *watch, const struct error *err) {
    if (watch->failures == 0)
        log_warning("cannot follow the cluster's %s, and will keep trying: %s", watch->resource, err->text);
    watch->has_tried = true;
    watch->is_current = false;
    watch->failures = MIN(watch->failures + 1, WATCH_MAX_RETRY_SECONDS);
    start_over(watch, watch->failures * SECOND);
}

static void send_request(struct resource_watch *watch, struct http_request request, const char *query,
                         const char *position, http_done *done) {
    AUTO(buffer_release) struct buffer path = {0};
    struct error err;
    buffer_printf(&path, "%s/%s?", watch->group_path, watch->resource);
    if (watch->selector) {
        buffer_append_text(&path, "labelSelector=");
        http_append_escaped(&path, watch->selector);
        buffer_append_text(&path, "&");
    }
    buffer_append_text(&path, query);
    http_append_escaped(&path, position);
    request.url = buffer_text(&path);
    watch->call = kube_api_send(watch->api, &request, done, watch, &err);
    if (!watch->call)
        fail(watch, &err);
}

/* Returns false if the watch should start over. */
static bool take_event(struct resource_watch *watch, const char *line, size_t length) {
    AUTO(release_json) cJSON *event = review_parse_json(line, length, &(struct error){0});
    const char *type = json_text(event, "type", "");
    int position = words_find(WORDS("ADDED", "MODIFIED", "DELETED"), span_of(type));
    if (position >= 0)
        return watch->on_event(watch->context, WATCH_ADDED + position, json_get(event, "object"));
    return !text_is(type, "ERROR");
}

static void on_watch_data(void *context, const char *bytes, size_t count) {
    struct resource_watch *watch = context;
    struct buffer *line = &watch->unfinished_line;
    for (const char *end = bytes + count; bytes < end;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes)), *next = newline ? newline + 1 : end;
        if (!buffer_append(line, bytes, (size_t)(next - bytes)) || line->length > WATCH_EVENT_MAX_BYTES) {
            fail(watch, &(struct error){E2BIG, "an event is too large"});
            return;
        }
        bytes = next;
        if (newline && !take_event(watch, line->data, line->length)) {
            start_over(watch, 100 * MILLISECOND);
            return;
        }
        if (newline)
            buffer_release(line);
    }
}

static void on_watch_end(void *context, struct http_reply *reply) {
    struct resource_watch *watch = context;
    struct error err;
    watch->call = NULL;
    if (http_reply_ok(reply)) {
        watch->failures = 0;
        start_over(watch, SECOND);
    } else {
        cJSON_Delete(kube_api_result(reply, &err));
        fail(watch, &err);
    }
}

static void on_page(void *context, struct http_reply *reply);

static void ask_for_page(struct resource_watch *watch, const char *position) {
    char query[32];
    snprintf(query, sizeof query, "limit=%d%s", WATCH_PAGE_ITEMS, *position ? "&continue=" : "");
    const char *const *headers = HTTP_HEADERS(METADATA_ONLY("PartialObjectMetadataList"));
    send_request(
        watch,
        (struct http_request){.headers = watch->is_metadata_only ? headers : NULL, .reply_limit = WATCH_PAGE_MAX_BYTES},
        query, position, on_page);
}

static void begin_watch(struct resource_watch *watch, const char *version) {
    char query[64];
    snprintf(query, sizeof query, "watch=1&timeoutSeconds=%d&resourceVersion=", WATCH_SECONDS);
    const char *const *headers = HTTP_HEADERS(METADATA_ONLY("PartialObjectMetadata"));
    const struct http_request request = {.headers = watch->is_metadata_only ? headers : NULL,
                                         .on_data = on_watch_data,
                                         .timeout = (WATCH_SECONDS + 60) * SECOND};
    send_request(watch, request, query, version, on_watch_end);
}

static void on_page(void *context, struct http_reply *reply) {
    struct resource_watch *watch = context;
    struct error err;
    watch->call = NULL;
    AUTO(release_json)
    cJSON *page = http_reply_ok(reply) ? review_parse_json(reply->body.data, reply->body.length, &err)
                                       : kube_api_result(reply, &err);
    if (!page && !(watch->is_optional && reply->status == 404)) {
        fail(watch, &err);
        return;
    }
    const cJSON *items = json_get(page, "items"), *metadata = json_get(page, "metadata"), *item;
    cJSON_ArrayForEach (item, items)
        watch->on_event(watch->context, WATCH_LISTED, item);
    if (*json_text(metadata, "continue", "")) {
        ask_for_page(watch, json_text(metadata, "continue", ""));
        return;
    }
    watch->on_event(watch->context, WATCH_LIST_ENDS, NULL);
    watch->has_tried = watch->is_current = true;
    if (page)
        begin_watch(watch, json_text(metadata, "resourceVersion", ""));
    else
        start_over(watch, WATCH_ABSENT_SECONDS * SECOND);
}

static void begin_list(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct resource_watch *watch = context;
    watch->on_event(watch->context, WATCH_LIST_BEGINS, NULL);
    ask_for_page(watch, "");
}

bool resource_watch_prepare(struct resource_watch *watch, struct event_base *loop, struct kube_api *api,
                            struct error *err) {
    watch->api = api;
    watch->retry = evtimer_new(loop, begin_list, watch);
    return watch->retry || error_no_memory(err);
}

void resource_watch_list_again(struct resource_watch *watch) {
    start_over(watch, 0);
}

bool resource_watch_start(struct resource_watch *watch, struct event_base *loop, struct kube_api *api,
                          struct error *err) {
    if (!resource_watch_prepare(watch, loop, api, err))
        return false;
    resource_watch_list_again(watch);
    return true;
}

void resource_watch_stop(struct resource_watch *watch) {
    http_call_cancel(TAKE(watch->call));
    buffer_release(&watch->unfinished_line);
    timer_free(TAKE(watch->retry));
}
