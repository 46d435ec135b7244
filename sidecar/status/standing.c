#include "sidecar/status/standing.h"

#include <inttypes.h>

#include "sidecar/status/report.h"

static bool has_types(const cJSON *container) {
    return cJSON_GetArraySize(json_get(container, "types")) > 0;
}

/* NULL if it gives profiles, or may yet. */
static const char *fault_of(const cJSON *container) {
    const cJSON *fuse = json_get(container, "fuse"), *coverage = json_get(container, "notProfiled");
    if (json_flag(fuse, "blown", false))
        return json_text(fuse, "message", "its fuse has blown");
    if (json_flag(coverage, "broken", false))
        return json_text(coverage, "message", "most of its CPU time is not profiled");
    return has_types(container) ? NULL : cJSON_GetStringValue(cJSON_GetArrayItem(json_get(container, "problems"), 0));
}

static const char *obstacle_to_delivery(const struct pipeline *pipeline) {
    if (pipeline->scheduler.context.paused)
        return "Sampling is paused; podprof resume starts it again.";
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (pipeline->health.holders[cause])
            return pipeline->health.texts[cause] ?: cause_name(cause);
    const struct queue_counts *counts = queue_counts(pipeline->queue);
    if (!counts->outcomes[OUTCOME_OK] && queue_counts_dropped(counts))
        return "Every profile so far was dropped; podprof doctor says more.";
    return NULL;
}

enum standing standing_judge(const struct pipeline *pipeline, char *message, size_t size) {
    const char *obstacle = obstacle_to_delivery(pipeline);
    if (obstacle) {
        snprintf(message, size, "%s", obstacle);
        return STANDING_STOPPED;
    }
    AUTO(release_json) cJSON *containers = report_containers(pipeline);
    report_logged_problems(pipeline, containers);
    const cJSON *container, *empty = NULL;
    cJSON_ArrayForEach (container, containers) {
        if (fault_of(container)) {
            snprintf(message, size, "Container %s: %s", json_text(container, "name", ""), fault_of(container));
            return STANDING_STOPPED;
        }
        if (!has_types(container))
            empty = container;
    }
    if (empty) {
        snprintf(message, size, "Container %s has no process to sample yet.", json_text(empty, "name", ""));
        return STANDING_STARTING;
    }
    uint64_t delivered = queue_counts(pipeline->queue)->outcomes[OUTCOME_OK];
    if (!delivered) {
        snprintf(message, size, "Nothing is in the way, and no profile has been delivered yet.");
        return STANDING_WAITING;
    }
    snprintf(message, size, "Profiles delivered so far: %" PRIu64 ".", delivered);
    return STANDING_DELIVERING;
}
