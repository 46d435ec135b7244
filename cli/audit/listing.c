#include "cli/audit/listing.h"

#include "cli/workloads.h"
#include "common/kube_api.h"
#include "webhook/decisions/admission/review.h"

struct listed_kind {
    const char *api_version, *kind, *resource;
};

static bool list_with_kubectl(const struct listing *listing, const struct listed_kind *kind, cJSON *into,
                              struct error *err) {
    const char *slash = strchr(kind->api_version, '/');
    char name[128];
    snprintf(name, sizeof name, "%s%s%.*s", kind->resource, slash ? "." : "",
             slash ? (int)(slash - kind->api_version) : 0, kind->api_version);
    const char *const *get =
        KUBECTL_ARGS("get", name, "-o", "json", listing->namespace ? "-n" : "-A", listing->namespace);
    AUTO(release_json) cJSON *list = kubectl_json(listing->kubectl, get, NULL, err);
    workloads_move_items(json_get(list, "items"), into);
    return list;
}

static cJSON *fetch_page(const struct listing *listing, const struct listed_kind *kind, const char *position,
                         struct error *err) {
    AUTO(buffer_release) struct buffer path = {0};
    buffer_printf(&path, "/%s/%s/", strchr(kind->api_version, '/') ? "apis" : "api", kind->api_version);
    if (listing->namespace) {
        buffer_append_text(&path, "namespaces/");
        http_append_escaped(&path, listing->namespace);
        buffer_append_text(&path, "/");
    }
    buffer_printf(&path, "%s?limit=%d&continue=", kind->resource, LISTING_PAGE_ITEMS);
    http_append_escaped(&path, position);
    AUTO(http_reply_release) struct http_reply reply = {0};
    if (!api_proxy_get(listing->proxy, &path, LISTING_PAGE_MAX_BYTES, &reply, err))
        return NULL;
    return http_reply_ok(&reply) ? review_parse_json(buffer_text(&reply.body), reply.body.length, err)
                                 : kube_api_result(&reply, err);
}

/* The items of a page do not name their kind. */
static bool complete_item(cJSON *item, const struct listed_kind *kind) {
    cJSON_DeleteItemFromObjectCaseSensitive(json_get(item, "metadata"), "managedFields");
    return json_get(item, "kind") || (cJSON_AddStringToObject(item, "apiVersion", kind->api_version) &&
                                      cJSON_AddStringToObject(item, "kind", kind->kind));
}

static bool list(const struct listing *listing, const struct listed_kind *kind, cJSON *into, struct error *err) {
    if (!listing->proxy->client)
        return list_with_kubectl(listing, kind, into, err);
    AUTO(buffer_release) struct buffer position = {0};
    do {
        AUTO(release_json) cJSON *page = fetch_page(listing, kind, buffer_text(&position), err);
        if (!page)
            return error_wrap(err, "list %s", kind->resource);
        cJSON *items = json_get(page, "items"), *item;
        cJSON_ArrayForEach (item, items)
            if (!complete_item(item, kind))
                return error_no_memory(err);
        workloads_move_items(items, into);
        buffer_clear(&position);
        if (!buffer_append_text(&position, json_text(json_get(page, "metadata"), "continue", "")))
            return error_no_memory(err);
    } while (position.length);
    return true;
}

bool listing_add_workloads(const struct listing *listing, cJSON *into, struct error *err) {
    static const struct listed_kind kinds[] = {
        {"apps/v1", "Deployment", "deployments"},
        {"apps/v1", "StatefulSet", "statefulsets"},
        {"apps/v1", "DaemonSet", "daemonsets"},
        {"batch/v1", "CronJob", "cronjobs"},
        {"batch/v1", "Job", "jobs"},
        {"apps/v1", "ReplicaSet", "replicasets"},
        {"v1", "ReplicationController", "replicationcontrollers"},
        {"v1", "Pod", "pods"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!list(listing, &kinds[i], into, err))
            return false;
    /* Without them, their ReplicaSets stand in. */
    list(listing, &(struct listed_kind){"argoproj.io/v1alpha1", "Rollout", "rollouts"}, into, &(struct error){0});
    return true;
}

bool listing_add_namespaces(const struct listing *listing, cJSON *into, struct error *err) {
    const struct listing whole = {listing->kubectl, listing->proxy, .namespace = NULL};
    return list(&whole, &(struct listed_kind){"v1", "Namespace", "namespaces"}, into, err);
}
