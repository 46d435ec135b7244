#include "cli/refusals.h"

#include <sys/param.h>

#include "cli/pods.h"
#include "webhook/decisions/workload/subject.h"

static bool has_job_ended(const cJSON *job) {
    for (const char *const *type = WORDS("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"); *type; type++)
        if (condition_message(job, *type, "True"))
            return true;
    return false;
}

static double missing_from_job(const cJSON *job) {
    const cJSON *spec = json_get(job, "spec"), *status = json_get(job, "status");
    double wanted = json_number(spec, "parallelism", 1), succeeded = json_number(status, "succeeded", 0);
    double left = json_number(spec, "completions", succeeded ? 0 : wanted) - succeeded;
    return has_job_ended(job) ? 0 : MIN(wanted, left) - json_number(status, "active", 0);
}

static bool makes_replica_sets(const cJSON *controller) {
    return text_is(kube_kind(controller), "Deployment") || text_is(kube_kind(controller), "Rollout");
}

static double count_missing(const cJSON *controller) {
    const cJSON *spec = json_get(controller, "spec"), *status = json_get(controller, "status");
    const char *kind = kube_kind(controller);
    if (text_is(kind, "Pod") || json_flag(spec, "suspend", false) || object_has_ended(controller))
        return 0;
    if (text_is(kind, "CronJob")) /* only an Event shows whether a run was due */
        return 1;
    if (text_is(kind, "Job"))
        return missing_from_job(controller);
    if (text_is(kind, "DaemonSet"))
        return json_number(status, "desiredNumberScheduled", 0) - json_number(status, "currentNumberScheduled", 0);
    const char *made = makes_replica_sets(controller) ? "updatedReplicas" : "replicas";
    return json_number(spec, "replicas", 1) - json_number(status, made, 0);
}

unsigned refusals_missing_pods(const cJSON *controller) {
    double missing = count_missing(controller);
    return missing > 0 ? (unsigned)MIN(missing, INT32_MAX) : 0;
}

static const char *refusal_in_status(const cJSON *controller) {
    if (!makes_replica_sets(controller))
        return condition_message(controller, "ReplicaFailure", "True");
    const cJSON *progress = list_find(json_at(controller, "status", "conditions"), "type", "Progressing", NULL);
    bool is_refused = text_is(json_text(progress, "reason", ""), "ReplicaSetCreateError");
    return is_refused ? json_text(progress, "message", "") : NULL;
}

static bool tells_only_events(const cJSON *controller) {
    return words_find(WORDS("StatefulSet", "DaemonSet", "Job", "CronJob"), span_of(kube_kind(controller))) >= 0;
}

/* NULL if there is no place for one. */
static const cJSON **event_of(const struct refusals *refusals, const cJSON *object) {
    uint32_t id = table_find(&refusals->by_uid, kube_uid(object), strlen(kube_uid(object)));
    return id == TABLE_NONE ? NULL : table_value(&refusals->by_uid, id);
}

/* Times in RFC 3339 sort as text. */
static const char *time_of(const cJSON *event) {
    return json_text(event, "lastTimestamp", "");
}

static bool index_latest_events(struct refusals *refusals) {
    refusals->by_uid.value_size = sizeof(const void *);
    const cJSON *event;
    cJSON_ArrayForEach (event, json_get(refusals->events, "items")) {
        const char *uid = json_text(json_get(event, "involvedObject"), "uid", "");
        uint32_t id = table_add(&refusals->by_uid, uid, strlen(uid), NULL);
        if (id == TABLE_NONE)
            return false;
        const cJSON **latest = table_value(&refusals->by_uid, id);
        if (strcmp(time_of(event), time_of(*latest)) >= 0)
            *latest = event;
    }
    return true;
}

/* An Event outlasts its fault, which is over once the controller has made something. */
static void forget_mended(struct refusals *refusals, const struct workloads *workloads) {
    const cJSON *item;
    cJSON_ArrayForEach (item, workloads->items) {
        const cJSON *owner = workloads_owner(workloads, item);
        const cJSON **event = owner ? event_of(refusals, owner) : NULL;
        if (event && strcmp(json_text(json_get(item, "metadata"), "creationTimestamp", ""), time_of(*event)) > 0)
            *event = NULL;
    }
}

bool refusals_load(struct refusals *refusals, const struct kubectl *kubectl, const char *namespace,
                   const struct workloads *workloads, struct error *err) {
    bool is_needed = false;
    const cJSON *item;
    cJSON_ArrayForEach (item, workloads->items)
        is_needed |= tells_only_events(item) && refusals_missing_pods(item);
    if (!is_needed)
        return true;
    refusals->events = kubectl_json(kubectl,
                                    KUBECTL_ARGS("get", "events", "--field-selector=reason=FailedCreate", "-o", "json",
                                                 namespace ? "-n" : "-A", namespace),
                                    NULL, err);
    if (!refusals->events)
        return false;
    if (!index_latest_events(refusals))
        return error_no_memory(err);
    forget_mended(refusals, workloads);
    return true;
}

const char *refusals_find(const struct refusals *refusals, const cJSON *controller) {
    if (!refusals_missing_pods(controller))
        return NULL;
    if (!tells_only_events(controller))
        return refusal_in_status(controller);
    const cJSON **event = event_of(refusals, controller);
    return event ? json_text(*event, "message", NULL) : NULL;
}

void refusals_release(struct refusals *refusals) {
    cJSON_Delete(refusals->events);
    table_release(&refusals->by_uid);
}
