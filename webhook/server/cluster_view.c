#include "webhook/server/cluster_view.h"

#include <errno.h>

#include "common/clock.h"
#include "common/log.h"
#include "webhook/decisions/inject/status.h"

static const struct {
    const char *group_path, *name;
} rule_resources[RULE_KIND_COUNT] = {
    [RULE_LIMIT_RANGE] = {"/api/v1", "limitranges"},
    [RULE_QUOTA] = {"/api/v1", "resourcequotas"},
    [RULE_RUNTIME_CLASS] = {"/apis/node.k8s.io/v1", "runtimeclasses"},
};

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

static bool on_rule(void *context, enum watch_event event, const cJSON *object) {
    const struct rule_watch *watch = context;
    struct cluster_view *view = watch->view;
    const char *namespace = json_text(json_get(object, "metadata"), "namespace", "");
    switch (event) {
    case WATCH_LIST_BEGINS:
        cluster_rules_clear(&view->listed_rules, watch->kind);
        return true;
    case WATCH_LISTED:
        return cluster_rules_add(&view->listed_rules, watch->kind, namespace, object);
    case WATCH_LIST_ENDS:
        cluster_rules_move(&view->rules, &view->listed_rules, watch->kind);
        return true;
    default:
        cluster_rules_remove(&view->rules, watch->kind, namespace, object);
        return event == WATCH_DELETED || cluster_rules_add(&view->rules, watch->kind, namespace, object);
    }
}

static bool start_rule_watch(struct cluster_view *view, enum rule_kind kind, struct event_base *loop,
                             struct error *err) {
    struct rule_watch *rule = &view->rule_watches[kind];
    *rule = (struct rule_watch){.kind = kind, .view = view};
    rule->watch = (struct resource_watch){.group_path = rule_resources[kind].group_path,
                                          .resource = rule_resources[kind].name,
                                          .on_event = on_rule,
                                          .context = rule};
    return resource_watch_start(&rule->watch, loop, view->api, err);
}

bool cluster_view_start(struct cluster_view *view, struct event_base *loop, struct error *err) {
    view->api = kube_api_new(loop, err);
    if (!view->api) {
        if (err->code == ENOENT)
            log_info("not in a cluster, so the version budget counts only what this process admits");
        return err->code == ENOENT;
    }
    view->pods = (struct resource_watch){.group_path = "/api/v1",
                                         .resource = "pods",
                                         .selector = INJECTED_LABEL "=true",
                                         .is_metadata_only = true,
                                         .on_event = on_pod,
                                         .context = view};
    for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++)
        if (!start_rule_watch(view, kind, loop, err))
            return false;
    return resource_watch_start(&view->pods, loop, view->api, err);
}

void cluster_view_release(struct cluster_view *view) {
    resource_watch_stop(&view->pods);
    for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++)
        resource_watch_stop(&view->rule_watches[kind].watch);
    kube_api_free(view->api);
    ledger_release(&view->ledger);
    cluster_rules_release(&view->rules);
    cluster_rules_release(&view->listed_rules);
}

bool cluster_view_is_ready(const struct cluster_view *view) {
    bool has_tried = view->pods.has_tried;
    for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++)
        has_tried &= view->rule_watches[kind].watch.has_tried;
    return !view->api || has_tried;
}

int64_t cluster_view_advance(struct cluster_view *view) {
    int64_t now = now_in_seconds();
    ledger_expire(&view->ledger, now);
    return now + (view->pods.is_current ? VIEW_UNCONFIRMED_SECONDS : LEDGER_DAY_SECONDS);
}

const char *cluster_view_resource(enum rule_kind kind) {
    return rule_resources[kind].name;
}
