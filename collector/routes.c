#include "collector/routes.h"

#include <errno.h>
#include <event2/http.h>
#include <string.h>

#include "collector/api/uploads.h"
#include "collector/assets.h"
#include "collector/auth/access.h"
#include "collector/query/parameters.h"
#include "collector/query/reads.h"
#include "collector/symbols/uploads.h"
#include "common/metrics.h"
#include "common/symbols/collector_terms.h"

enum caller { WRITER, READER, READER_OF_ONE_SERVICE, SYMBOL_UPLOADER };

/* In a pattern, the first * is the project and the second the profile's name. */
static const struct route {
    const char *method, *pattern;
    enum caller caller;
    call_stage *serve;
} routes[] = {
    {"POST", "/v2/projects/*/profiles", WRITER, uploads_create},
    {"PATCH", "/v2/projects/*/profiles/*", WRITER, uploads_update},
    {"POST", "/v2/projects/*/profiles:createOffline", WRITER, uploads_create_offline},
    {"GET", "/v2/projects/*/profiles", READER, reads_list},
    {"GET", "/api/services", READER, reads_services},
    {"GET", "/api/choices", READER_OF_ONE_SERVICE, reads_choices},
    {"GET", "/api/tree", READER_OF_ONE_SERVICE, reads_tree},
    {"GET", "/api/profile", READER_OF_ONE_SERVICE, reads_profile},
    {"GET", "/api/history", READER_OF_ONE_SERVICE, reads_history},
    {"GET", "/api/lines", READER_OF_ONE_SERVICE, reads_lines},
    {"GET", "/api/comparison", READER_OF_ONE_SERVICE, reads_comparison},
    {"GET", "/api/verdict", READER_OF_ONE_SERVICE, reads_verdict},
    {"GET", "/api/releases", READER_OF_ONE_SERVICE, reads_releases},
    {"GET", "/api/timeline", READER_OF_ONE_SERVICE, reads_timeline},
    {"GET", "/api/fleet", READER, reads_fleet},
    {"GET", "/api/fleet/functions", READER, reads_fleet_functions},
    {"GET", "/api/status", READER, reads_status},
    {"PUT", SYMBOLS_UPLOAD_PATH, SYMBOL_UPLOADER, symbol_uploads_take},
};

/* Sets `parts` to where the stars' segments start. */
static bool matches(const char *pattern, const char *path, const char **parts) {
    for (; *pattern; pattern++) {
        if (*pattern == '*') {
            *parts++ = path;
            path += strcspn(path, "/");
        } else if (*path++ != *pattern) {
            return false;
        }
    }
    return !*path;
}

static char *copy_segment(struct call *call, const char *start) {
    return start ? call_own(call, strndup(start, strcspn(start, "/"))) : NULL;
}

static bool parse_parameters(struct call *call, const struct route *route) {
    if (route->caller == SYMBOL_UPLOADER)
        return symbol_uploads_parse(call);
    return parameters_parse(call, route->caller == READER_OF_ONE_SERVICE);
}

static void serve(struct call *call, const struct route *route) {
    if (call->reply.failed)
        call_refuse(call, ENOMEM, "out of memory");
    else if (call->collector->upload_bytes > ROUTES_MAX_UPLOAD_BACKLOG_BYTES && call->body_bytes)
        call_refuse(call, EAGAIN, "uploads arrive faster than the collector can store them: try again shortly");
    else if (route->caller == WRITER)
        access_check_writer(call, route->serve);
    else if (!parse_parameters(call, route))
        call_fail(call);
    else if (route->caller == SYMBOL_UPLOADER)
        access_check_symbol_uploader(call, route->serve);
    else
        access_check_reader(call, route->serve);
}

static void dispatch(struct call *call) {
    const struct http_exchange *exchange = call->exchange;
    size_t length;
    AUTO(release_memory) char *path = evhttp_uridecode(exchange->path, 0, &length);
    for (size_t i = 0; path && strlen(path) == length && i < COUNT_OF(routes); i++) {
        const char *parts[2] = {0};
        if (strcmp(exchange->method, routes[i].method) == 0 && matches(routes[i].pattern, path, parts)) {
            call->project = copy_segment(call, parts[0]);
            call->name = copy_segment(call, parts[1]);
            serve(call, &routes[i]);
            return;
        }
    }
    call_refuse(call, ENOENT, "nothing is served at %s %.200s", exchange->method, exchange->path);
}

static void serve_metrics(struct collector *collector, struct http_exchange *exchange) {
    AUTO(buffer_release) struct buffer out = {0};
    const struct store_writer *store = &collector->store;
    http_server_metrics(collector->server, "podprof_collector", &out);
    scheduler_metrics(collector->scheduler, &out);
    name_sources_metrics(&collector->names, &out);
    assessor_metrics(collector->assessor, &out);
    metrics_single(&out, "podprof_collector_store_bytes", "gauge", "The size of what is stored.", (double)store->bytes);
    metrics_single(&out, "podprof_collector_queries", "gauge", "Queries that wait or run.",
                   (double)workers_backlog(collector->readers));

    metrics_single(&out, "podprof_collector_store_limit_bytes", "gauge", "The size cap.",
                   (double)store->limits.max_bytes);
    const char *name = "podprof_collector_store_failing";
    metrics_describe(&out, name, "gauge", "1 from a write that the store failed until the next profile that it takes.");
    metrics_value(&out, name, METRIC_LABELS("cause", "disk-full"), store->failure == ENOSPC);
    metrics_value(&out, name, METRIC_LABELS("cause", "error"), store->failure == EIO);

    name = "podprof_collector_profiles_total";
    metrics_describe(&out, name, "counter", "Profiles, by what became of them.");
    metrics_value(&out, name, METRIC_LABELS("event", "stored"), (double)store->stored);
    metrics_value(&out, name, METRIC_LABELS("event", "repeated"), (double)store->repeated);
    metrics_value(&out, name, METRIC_LABELS("event", "expired"), (double)store->expired);
    metrics_value(&out, name, METRIC_LABELS("event", "evicted"), (double)store->evicted);

    name = "podprof_collector_evicted_sums_total";
    metrics_describe(&out, name, "counter", "Sums that the size cap removed.");
    metrics_value(&out, name, METRIC_LABELS("span", "hour"), (double)store->evicted_hours);
    metrics_value(&out, name, METRIC_LABELS("span", "day"), (double)store->evicted_days);
    metrics_single(&out, "podprof_collector_unmigrated_profiles", "gauge",
                   "Profiles of an older release that are not in the sums yet.", (double)store->unmigrated);

    name = "podprof_collector_refused_requests_total";
    metrics_describe(&out, name, "counter", "Requests that got an error, by HTTP status.");
    for (int status = 0; status < CALL_STATUS_END; status++) {
        char code[12];
        snprintf(code, sizeof code, "%d", status);
        if (collector->refusals[status])
            metrics_value(&out, name, METRIC_LABELS("code", code), (double)collector->refusals[status]);
    }
    http_reply_buffer(exchange, 200, METRICS_CONTENT_TYPE, &out);
}

/* What holds no profile data, and so needs no credentials. */
static bool serve_public(struct collector *collector, struct http_exchange *exchange) {
    if (strcmp(exchange->method, "GET") != 0 && strcmp(exchange->method, "HEAD") != 0)
        return false;
    if (strcmp(exchange->path, "/readyz") == 0 && http_server_is_draining(collector->server))
        http_reply_text(exchange, 503, "shutting down");
    else if (strcmp(exchange->path, "/healthz") == 0 || strcmp(exchange->path, "/readyz") == 0)
        http_reply_text(exchange, 200, "ok");
    else if (strcmp(exchange->path, "/metrics") == 0)
        serve_metrics(collector, exchange);
    else
        return assets_serve(exchange);
    return true;
}

void routes_handle(struct http_exchange *exchange, void *context) {
    struct call *call = serve_public(context, exchange) ? NULL : call_new(context, exchange);
    if (call)
        dispatch(call);
}
