#include "cli/profiles/service.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/statistics/report.h"
#include "common/symbols/collector_terms.h"

enum { MAX_SECONDS_FOR_NAMES = 180 };

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static cJSON *get_json(struct link *link, const char *path, struct error *err) {
    AUTO(http_reply_release) struct http_reply reply = {0};
    if (!link_get(link, path, &reply, err))
        return NULL;
    if (link_check_reply(&reply, err))
        return json_parse(reply.body.data, reply.body.length, err);
    if (starts_with(err->text, "nothing is served"))
        error_set(err, ENOTSUP,
                  "the collector is older than this command: upgrade it, or use the podprof of its release");
    else if (reply.status > 500)
        err->code = EAGAIN;
    return NULL;
}

static bool find_namespace(struct link *link, const char *service, struct buffer *namespace, struct error *err) {
    AUTO(release_json) cJSON *services = get_json(link, "/api/services", err);
    size_t found = 0;
    const cJSON *each;
    cJSON_ArrayForEach (each, services) {
        if (strcmp(json_text(each, "service", ""), service) == 0)
            buffer_printf(namespace, "%s%s", found++ ? ", " : "", json_text(each, "namespace", ""));
    }
    if (found > 1)
        return error_set(err, EINVAL, "choose with --namespace: %s is in %s", service, buffer_text(namespace));
    return found || (services && error_set(err, ENOENT, "the collector has no service %s that you may read", service));
}

bool service_begin_path(struct link *link, const char *route, const char *namespace, const char *service,
                        struct buffer *path, struct error *err) {
    AUTO(buffer_release) struct buffer found = {0};
    if (!namespace && !find_namespace(link, service, &found, err))
        return false;
    buffer_append_text(path, route);
    link_add_parameter(path, "namespace", namespace ?: buffer_text(&found));
    link_add_parameter(path, "service", service);
    return true;
}

cJSON *service_ask(struct link *link, const char *path, struct error *err) {
    for (int64_t deadline = clock_steady() + MAX_SECONDS_FOR_NAMES * SECOND;; sleep(1)) {
        AUTO(release_json) cJSON *reply = get_json(link, path, err);
        const char *pending = report_find_pending_names(reply);
        if (!pending)
            return TAKE(reply);
        if (clock_steady() > deadline) {
            error_set(err, ETIMEDOUT, "%s", pending);
            return NULL;
        }
    }
}

void service_warn_of_names(const char *side, const char *comment) {
    if (starts_with(comment, SYMBOLS_NOTE))
        log_warning("%s: %s", side, comment + strlen(SYMBOLS_NOTE));
}

static void warn_if_left_out(const char *side, size_t count, const char *reason) {
    if (count)
        log_warning("%s: left out %zu profile%s %s", side, count, count == 1 ? "" : "s", reason);
}

void service_warn_of_left_out(const char *side, size_t untimed, size_t unusable) {
    warn_if_left_out(side, untimed, "with no duration");
    warn_if_left_out(side, unusable, "that could not be read or had other units");
}

static void warn_of_side(const cJSON *side, const char *name) {
    service_warn_of_left_out(name, (size_t)json_number(side, "untimed", 0), (size_t)json_number(side, "skipped", 0));
    const cJSON *comment;
    cJSON_ArrayForEach (comment, json_get(side, "comments"))
        service_warn_of_names(name, cJSON_GetStringValue(comment) ?: "");
}

void service_warn_of_sides(const cJSON *reply, const char *base, const char *new) {
    warn_of_side(json_at(reply, "sides", "base"), base);
    warn_of_side(json_at(reply, "sides", "new"), new);
}
