#include "webhook/server/cluster_view.h"

#include <errno.h>

#include "common/clock.h"
#include "common/log.h"
#include "webhook/decisions/inject/status.h"

/* Expiry rebuilds the ledger, so times are coarse. */
static int64_t now_in_seconds(void) {
    return clock_steady() / (10 * SECOND) * 10;
}

static bool on_pod(void *context, enum watch_event event, const cJSON *pod) {
    struct cluster_view *view = context;
    if (!pod || event == WATCH_MODIFIED)
        return true;
    const cJSON *metadata = json_get(pod, "metadata"), *container;
    AUTO(release_json) cJSON *status = status_read(pod);
    const cJSON *containers = json_get(status, "containers");
    int left = STATUS_MAX_JUDGED;
    cJSON_ArrayForEach (container, containers) {
        struct deployment deployment;
        if (!status_deployment(container, json_text(metadata, "namespace", ""), &deployment))
            continue;
        if (left-- == 0)
            break;
        /* A pod's end prolongs its version, but adds none: its status may have been edited since it began. */
        if (event != WATCH_DELETED || ledger_has(&view->ledger, &deployment))
            ledger_record(&view->ledger, &deployment, now_in_seconds() + LEDGER_DAY_SECONDS);
    }
    return true;
}

/* LimitRanges seldom change and several may bind one namespace, so any change starts a fresh list. */
static bool on_limit_range(void *context, enum watch_event event, const cJSON *limit_range) {
    struct cluster_view *view = context;
    if (event == WATCH_LIST_BEGINS) {
        table_release(&view->listed_bounds);
        view->listed_bounds.value_size = sizeof(struct container_bounds);
    } else if (event == WATCH_LISTED) {
        const char *namespace = json_text(json_get(limit_range, "metadata"), "namespace", "");
        uint32_t id = table_add(&view->listed_bounds, namespace, strlen(namespace), NULL);
        if (id != TABLE_NONE)
            bounds_add_limit_range(table_value(&view->listed_bounds, id), limit_range);
    } else if (event == WATCH_LIST_ENDS) {
        table_release(&view->bounds);
        view->bounds = view->listed_bounds;
        view->listed_bounds = (struct table){0};
    }
    bool is_change = event >= WATCH_ADDED;
    return !is_change;
}

bool cluster_view_start(struct cluster_view *view, struct event_base *loop, struct error *err) {
    view->api = kube_api_new(loop, err);
    if (!view->api) {
        if (err->code == ENOENT)
            log_info("not in a cluster, so the version budget counts only what this process admits");
        return err->code == ENOENT;
    }
    view->pods = (struct resource_watch){.resource = "pods",
                                         .selector = INJECTED_LABEL "=true",
                                         .is_metadata_only = true,
                                         .on_event = on_pod,
                                         .context = view};
    view->limit_ranges =
        (struct resource_watch){.resource = "limitranges", .on_event = on_limit_range, .context = view};
    return resource_watch_start(&view->pods, loop, view->api, err) &&
           resource_watch_start(&view->limit_ranges, loop, view->api, err);
}

void cluster_view_release(struct cluster_view *view) {
    resource_watch_stop(&view->pods);
    resource_watch_stop(&view->limit_ranges);
    kube_api_free(view->api);
    ledger_release(&view->ledger);
    table_release(&view->bounds);
    table_release(&view->listed_bounds);
}

bool cluster_view_is_ready(const struct cluster_view *view) {
    return !view->api || (view->pods.has_tried && view->limit_ranges.has_tried);
}

int64_t cluster_view_advance(struct cluster_view *view) {
    int64_t now = now_in_seconds();
    ledger_expire(&view->ledger, now);
    return now + (view->pods.is_current ? VIEW_UNCONFIRMED_SECONDS : LEDGER_DAY_SECONDS);
}

const struct container_bounds *cluster_view_bounds(const void *view, const char *namespace) {
    const struct table *bounds = &((const struct cluster_view *)view)->bounds;
    uint32_t id = table_find(bounds, namespace, strlen(namespace));
    return id == TABLE_NONE ? NULL : table_value(bounds, id);
}
