#include "sidecar/status/journal.h"

#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "contract/standing.h"
#include "sidecar/status/report.h"
#include "sidecar/status/standing.h"

/* Sentences that differ only in their numbers tell of the same state. */
static bool says_the_same(const char *left, const char *right) {
    static const char digits[] = "0123456789";
    for (;; left++, right++) {
        left += strspn(left, digits);
        right += strspn(right, digits);
        if (!*left || *left != *right)
            return *left == *right;
    }
}

static bool is_listed(const cJSON *list, const char *text) {
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        if (says_the_same(cJSON_GetStringValue(item) ?: "", text))
            return true;
    }
    return false;
}

static void log_new_types(const char *const *fields, const cJSON *now, const cJSON *before) {
    const cJSON *types = json_get(now, "types"), *item = NULL;
    bool is_news = cJSON_GetArraySize(types) && !cJSON_Compare(types, json_get(before, "types"), true);
    if (!is_news)
        return;
    AUTO(buffer_release) struct buffer list = {0};
    cJSON_ArrayForEach (item, types) {
        buffer_printf(&list, "%s%s", list.length ? ", " : "", cJSON_GetStringValue(item) ?: "");
    }
    log_line(LOG_LEVEL_INFO, fields, "Profiling %s %s (%s): %s.", json_text(now, "service", ""),
             json_text(now, "version", ""), json_text(now, "runtime", ""), buffer_text(&list));
}

static void log_new_problems(const char *const *fields, const cJSON *problems, const cJSON *earlier) {
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, problems) {
        if (cJSON_IsString(item) && !is_listed(earlier, item->valuestring))
            log_line(LOG_LEVEL_WARNING, fields, "%s", item->valuestring);
    }
    if (!cJSON_GetArraySize(problems) && cJSON_GetArraySize(earlier))
        log_line(LOG_LEVEL_INFO, fields, "The container's problems are gone.");
}

void journal_log_changes(const struct pipeline *pipeline, cJSON **known) {
    cJSON *containers = report_containers(pipeline);
    const cJSON *now = NULL, *before = *known ? (*known)->child : NULL;
    cJSON_ArrayForEach (now, containers) {
        const char *const *fields = LOG_FIELDS("container", json_text(now, "name", ""));
        log_new_types(fields, now, before);
        log_new_problems(fields, json_get(now, "problems"), json_get(before, "problems"));
        before = before ? before->next : NULL;
    }
    cJSON_Delete(*known);
    *known = containers;
}

void journal_log_standing(const struct pipeline *pipeline, struct logged_standing *last) {
    char message[sizeof last->message];
    enum standing standing = standing_judge(pipeline, message, sizeof message);
    int64_t now = clock_steady();
    if (says_the_same(message, last->message) && now - last->time < STANDING_REPEAT_SECONDS * SECOND)
        return;
    last->time = now;
    memcpy(last->message, message, sizeof message);
    log_line(LOG_LEVEL_INFO, LOG_FIELDS(STANDING_FIELD, standing_name(standing)), "%s", message);
}

void journal_log_totals(const struct pipeline *pipeline) {
    const struct queue_counts *counts = queue_counts(pipeline->queue);
    char ok[24], dropped[24];
    snprintf(ok, sizeof ok, "%" PRIu64, counts->outcomes[OUTCOME_OK]);
    snprintf(dropped, sizeof dropped, "%" PRIu64, queue_counts_dropped(counts));
    AUTO(buffer_release) struct buffer reasons = {0};
    for (enum outcome outcome = DROPPED_FULL; outcome < OUTCOME_COUNT; outcome++)
        if (counts->outcomes[outcome])
            buffer_printf(&reasons, "%s%s: %" PRIu64, reasons.length ? ", " : " (", outcome_name(outcome),
                          counts->outcomes[outcome]);
    bool dropped_any = reasons.length > 0;
    if (dropped_any)
        buffer_append_text(&reasons, ")");
    log_line(dropped_any ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, LOG_FIELDS("ok", ok, "dropped", dropped),
             "Stopping. Profiles delivered: %s; dropped: %s%s.", ok, dropped, buffer_text(&reasons));
}
