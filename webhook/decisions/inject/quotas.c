#include "webhook/decisions/inject/quotas.h"

#include <stdio.h>

#include "webhook/decisions/text/words.h"
#include "webhook/decisions/workload/quantity.h"

struct applicant {
    const cJSON *spec;
    bool is_best_effort;
};

static bool names_other_namespaces(const cJSON *terms) {
    const cJSON *item;
    cJSON_ArrayForEach (item, terms) {
        const cJSON *term = json_get(item, "podAffinityTerm") ?: item;
        if (json_get(term, "namespaceSelector") || cJSON_GetArraySize(json_get(term, "namespaces")))
            return true;
    }
    return false;
}

static bool has_affinity_across_namespaces(const cJSON *spec) {
    for (const char *const *key = WORDS("podAffinity", "podAntiAffinity"); *key; key++) {
        const cJSON *affinity = json_at(spec, "affinity", *key), *terms;
        cJSON_ArrayForEach (terms, affinity)
            if (names_other_namespaces(terms))
                return true;
    }
    return false;
}

static bool matches_priority_class(const cJSON *spec, const cJSON *expression) {
    const char *class = json_text(spec, "priorityClassName", "");
    const char *operation = json_text(expression, "operator", "Exists");
    const cJSON *values = json_get(expression, "values"), *value;
    bool is_listed = false;
    cJSON_ArrayForEach (value, values)
        is_listed |= text_is(cJSON_GetStringValue(value), class);
    if (text_is(operation, "In"))
        return is_listed;
    if (text_is(operation, "NotIn"))
        return !is_listed;
    return text_is(operation, *class ? "Exists" : "DoesNotExist");
}

/* `expression` is NULL for a plain scope. */
static bool is_in_scope(const struct applicant *pod, const char *scope, const cJSON *expression) {
    bool has_deadline = json_get(pod->spec, "activeDeadlineSeconds");
    if (text_is(scope, "PriorityClass"))
        return matches_priority_class(pod->spec, expression);
    if (text_is(scope, "CrossNamespacePodAffinity"))
        return has_affinity_across_namespaces(pod->spec);
    return text_is(scope, has_deadline ? "Terminating" : "NotTerminating") ||
           text_is(scope, pod->is_best_effort ? "BestEffort" : "NotBestEffort");
}

static bool counts_pod(const cJSON *quota, const struct applicant *pod) {
    const cJSON *scopes = json_at(quota, "spec", "scopes"), *item;
    const cJSON *expressions = json_at(quota, "spec", "scopeSelector", "matchExpressions");
    cJSON_ArrayForEach (item, scopes)
        if (!is_in_scope(pod, cJSON_GetStringValue(item), NULL))
            return false;
    cJSON_ArrayForEach (item, expressions)
        if (!is_in_scope(pod, json_text(item, "scopeName", NULL), item))
            return false;
    return true;
}

static void narrow(struct quota_room *room, const cJSON *quota, const char *prefix, const char *resource) {
    char key[400];
    snprintf(key, sizeof key, "%s%s", prefix, resource);
    const cJSON *hard = json_at(quota, "status", "hard", key);
    int64_t left = quantity_of(hard) - quantity_of(json_at(quota, "status", "used", key));
    if (hard && (!room->quota || left < room->amount))
        *room = (struct quota_room){quota->string, left};
}

struct quota_rooms quotas_room(const cJSON *quotas, const cJSON *spec, bool is_best_effort, const char *resource) {
    struct quota_rooms rooms = {0};
    const cJSON *quota;
    cJSON_ArrayForEach (quota, quotas) {
        if (!counts_pod(quota, &(struct applicant){spec, is_best_effort}))
            continue;
        narrow(&rooms.requests, quota, "", resource);
        narrow(&rooms.requests, quota, "requests.", resource);
        narrow(&rooms.limits, quota, "limits.", resource);
    }
    return rooms;
}
