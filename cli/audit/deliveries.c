#include "cli/audit/deliveries.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

#include "cli/audit/sidecar_log.h"
#include "cli/pods.h"
#include "cli/profiles/link.h"
#include "common/clock.h"
#include "common/kube_api.h"
#include "common/log.h"
#include "contract/backends.h"
#include "contract/pod.h"
#include "webhook/decisions/workload/containers.h"
#include "webhook/decisions/workload/subject.h"

#define DELIVERED_METRIC "\npodprof_sidecar_profiles_delivered_total "

enum { QUERIES_AT_ONCE = 8, RECENT_INTERVALS = 3 };

struct sidecar_pod {
    const cJSON *object;
    cJSON *config;
    enum delivery delivery;
    struct buffer reason;
    bool needs_log;
};

static struct sidecar_pod *pod_at(const struct deliveries *self, size_t index) {
    return table_value(&self->pods, (uint32_t)index);
}

static const cJSON *containers_of(const struct sidecar_pod *pod) {
    return json_get(pod->config, "containers");
}

PRINTF_LIKE(3) static void conclude(struct sidecar_pod *pod, enum delivery delivery, const char *format, ...) {
    char reason[sizeof(struct error)];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    pod->delivery = delivery;
    buffer_clear(&pod->reason);
    buffer_append_text(&pod->reason, reason);
}

/* ---- The pod's status ---- */

static void judge_status(struct sidecar_pod *pod) {
    const cJSON *status = pod_container_status(pod->object, SIDECAR_NAME), *container;
    const char *delay = pod_delay(pod->object, SIDECAR_NAME, "it has not begun");
    if (container_lacks_image(status)) {
        conclude(pod, DELIVERY_NO, "it cannot start, as its node cannot pull %s; push it, or copy its pull secret here",
                 json_text(status, "image", "podprof's image"));
        return;
    }
    if (container_has_failed(status)) {
        conclude(pod, DELIVERY_NO, "its sidecar does not stay up (%s); see kubectl describe pod",
                 json_text(json_at(status, "state", "terminated"), "reason", delay));
        return;
    }
    if (!container_is_running(status)) {
        conclude(pod, DELIVERY_NOT_RUNNING, "%s", delay);
        return;
    }
    cJSON_ArrayForEach (container, containers_of(pod)) {
        const char *name = json_text(container, "name", "");
        if (!container_is_running(pod_container_status(pod->object, name))) {
            conclude(pod, DELIVERY_NOT_RUNNING, "container %s: %s", name,
                     pod_delay(pod->object, name, "it has ended or not begun"));
            return;
        }
    }
    pod->needs_log = true;
}

static bool add_pods(struct deliveries *self, const struct workloads *workloads) {
    const cJSON *item;
    cJSON_ArrayForEach (item, workloads->items) {
        const cJSON *sidecar = text_is(kube_kind(item), "Pod") ? find_sidecar(json_get(item, "spec"), NULL) : NULL;
        if (!sidecar || object_has_ended(item))
            continue;
        uintptr_t key = (uintptr_t)item;
        uint32_t id = table_add(&self->pods, &key, sizeof key, NULL);
        if (id == TABLE_NONE)
            return false;
        *pod_at(self, id) = (struct sidecar_pod){.object = item, .config = read_sidecar_config(sidecar)};
        judge_status(pod_at(self, id));
    }
    return true;
}

/* ---- Proof that a version's profiles arrive ---- */

static void write_version_key(struct buffer *key, const char *namespace, const char *service, const char *version) {
    buffer_printf(key, "%s\n%s\n%s", namespace, service, version);
}

static void prove_version(struct deliveries *self, const char *namespace, const char *service, const char *version) {
    AUTO(buffer_release) struct buffer key = {0};
    write_version_key(&key, namespace, service, version);
    self->failed |= key.failed || table_add(&self->proven, key.data, key.length, NULL) == TABLE_NONE;
}

static void prove_pod(struct deliveries *self, const struct sidecar_pod *pod) {
    const cJSON *container;
    cJSON_ArrayForEach (container, containers_of(pod))
        prove_version(self, kube_namespace(pod->object), json_text(container, "service", ""),
                      json_text(container, "version", ""));
}

static bool is_proven(const struct deliveries *self, const struct sidecar_pod *pod) {
    const cJSON *container;
    cJSON_ArrayForEach (container, containers_of(pod)) {
        AUTO(buffer_release) struct buffer key = {0};
        write_version_key(&key, kube_namespace(pod->object), json_text(container, "service", ""),
                          json_text(container, "version", ""));
        if (key.failed || table_find(&self->proven, key.data, key.length) == TABLE_NONE)
            return false;
    }
    return cJSON_GetArraySize(containers_of(pod)) > 0;
}

static bool lacks_proof(const struct deliveries *self, const struct sidecar_pod *pod) {
    return pod->delivery == DELIVERY_UNPROVEN && !is_proven(self, pod);
}

/* ---- Logs ---- */

/* A dead node would cost a timeout for each of its pods. NULL when out of memory. */
static unsigned *timeouts_at_node(struct deliveries *self, const struct sidecar_pod *pod) {
    const char *node = json_text(json_get(pod->object, "spec"), "nodeName", "");
    uint32_t id = table_add(&self->timeouts_by_node, node, strlen(node), NULL);
    self->failed |= id == TABLE_NONE;
    return id == TABLE_NONE ? NULL : table_value(&self->timeouts_by_node, id);
}

static void blame_node(struct sidecar_pod *pod) {
    conclude(pod, DELIVERY_UNKNOWN, "its sidecar's log cannot be read: node %s does not answer",
             json_text(json_get(pod->object, "spec"), "nodeName", ""));
}

static void write_pod_path(const struct sidecar_pod *pod, struct buffer *path) {
    buffer_append_text(path, "/api/v1/namespaces/");
    http_append_escaped(path, kube_namespace(pod->object));
    buffer_append_text(path, "/pods/");
    http_append_escaped(path, kube_name(pod->object));
}

static bool write_log_path(void *context, size_t item, struct buffer *path) {
    struct sidecar_pod *pod = pod_at(context, item);
    if (!pod->needs_log)
        return false;
    const unsigned *timeouts = timeouts_at_node(context, pod);
    if (timeouts && *timeouts >= DELIVERIES_TIMEOUTS_PER_NODE) {
        blame_node(pod);
        return false;
    }
    write_pod_path(pod, path);
    buffer_printf(path, "/log?container=" SIDECAR_NAME "&tailLines=%d", SIDECAR_LOG_LINES);
    return true;
}

static void take_log(void *context, size_t item, const struct http_reply *reply) {
    struct sidecar_pod *pod = pod_at(context, item);
    if (http_reply_ok(reply)) {
        buffer_clear(&pod->reason);
        pod->delivery =
            sidecar_log_judge(buffer_text(&reply->body), containers_of(pod), clock_calendar(), &pod->reason);
        if (pod->delivery == DELIVERY_YES)
            prove_pod(context, pod);
        return;
    }
    struct error err;
    cJSON_Delete(kube_api_result(reply, &err));
    if (err.code == ETIMEDOUT) {
        unsigned *timeouts = timeouts_at_node(context, pod);
        if (timeouts)
            ++*timeouts;
        blame_node(pod);
    } else if (err.code == EACCES) {
        conclude(pod, DELIVERY_UNKNOWN, "you may not read its sidecar's log; that takes `get` on pods/log");
    } else if (err.code == ENOENT) {
        conclude(pod, DELIVERY_NOT_RUNNING, "it has just gone");
    } else {
        conclude(pod, DELIVERY_UNKNOWN, "its sidecar's log cannot be read: %s", err.text);
    }
}

/* ---- Metrics ---- */

static bool write_metrics_path(void *context, size_t item, struct buffer *path) {
    const struct sidecar_pod *pod = pod_at(context, item);
    int port = (int)json_number(pod->config, "metricsPort", 0);
    if (!port || !lacks_proof(context, pod))
        return false;
    write_pod_path(pod, path);
    buffer_printf(path, ":%d/proxy/metrics", port);
    return true;
}

static void take_metrics(void *context, size_t item, const struct http_reply *reply) {
    const char *line = http_reply_ok(reply) ? strstr(buffer_text(&reply->body), DELIVERED_METRIC) : NULL;
    if (line && strtod(line + strlen(DELIVERED_METRIC), NULL) > 0)
        prove_pod(context, pod_at(context, item));
}

/* ---- The collector ---- */

struct collector_inquiry {
    struct deliveries *deliveries;
    struct table wanted; /* keys of services, with no version */
    int64_t recent;      /* how old a profile may be */
    int64_t from;        /* in milliseconds, as the collector has times */
    cJSON *services;
    const cJSON **asked;
};

static void release_collector_inquiry(struct collector_inquiry *inquiry) {
    table_release(&inquiry->wanted);
    cJSON_Delete(inquiry->services);
    free(inquiry->asked);
}

static void want_services(struct collector_inquiry *inquiry, const struct sidecar_pod *pod) {
    double interval = json_number(json_get(pod->config, "schedule"), "intervalSeconds", 0);
    inquiry->recent = MAX(inquiry->recent, (int64_t)MIN(RECENT_INTERVALS * interval, INT32_MAX) * SECOND);
    const cJSON *container;
    cJSON_ArrayForEach (container, containers_of(pod)) {
        AUTO(buffer_release) struct buffer key = {0};
        write_version_key(&key, kube_namespace(pod->object), json_text(container, "service", ""), "");
        inquiry->deliveries->failed |=
            key.failed || table_add(&inquiry->wanted, key.data, key.length, NULL) == TABLE_NONE;
    }
}

static bool write_versions_path(void *context, size_t item, struct buffer *path) {
    const struct collector_inquiry *inquiry = context;
    const cJSON *service = inquiry->asked[item], *type, *latest = NULL;
    cJSON_ArrayForEach (type, json_get(service, "types"))
        if (!latest || type->valuedouble > latest->valuedouble)
            latest = type;
    if (!latest || latest->valuedouble < (double)inquiry->from)
        return false;
    buffer_printf(path, "/api/choices?from=%" PRId64, inquiry->from);
    link_add_parameter(path, "namespace", json_text(service, "namespace", ""));
    link_add_parameter(path, "service", json_text(service, "service", ""));
    link_add_parameter(path, "type", latest->string);
    return true;
}

static void take_versions(void *context, size_t item, const struct http_reply *reply) {
    const struct collector_inquiry *inquiry = context;
    const cJSON *service = inquiry->asked[item], *version;
    AUTO(release_json) cJSON *choices = json_parse(buffer_text(&reply->body), reply->body.length, &(struct error){0});
    cJSON_ArrayForEach (version, json_get(choices, "versions"))
        prove_version(inquiry->deliveries, json_text(service, "namespace", ""), json_text(service, "service", ""),
                      json_text(version, "name", ""));
}

static bool ask_for_versions(struct collector_inquiry *inquiry, struct error *err) {
    const struct link_options options = {.kubectl = *inquiry->deliveries->kubectl,
                                         .install_namespace = inquiry->deliveries->home};
    AUTO(link_close) struct link link = {.options = &options};
    AUTO(http_reply_release) struct http_reply reply = {0};
    if (!link_open(&link, err) || !link_get(&link, "/api/services", &reply, err) || !link_check_reply(&reply, err))
        return false;
    inquiry->services = json_parse(buffer_text(&reply.body), reply.body.length, err);
    if (!inquiry->services)
        return false;
    inquiry->asked = calloc(inquiry->wanted.count, sizeof(const void *));
    if (!inquiry->asked)
        return error_no_memory(err);
    inquiry->from = (clock_calendar() - inquiry->recent) / MILLISECOND;
    struct batch batch = {0, QUERIES_AT_ONCE, write_versions_path, take_versions, inquiry};
    const cJSON *service;
    cJSON_ArrayForEach (service, inquiry->services) {
        AUTO(buffer_release) struct buffer key = {0};
        write_version_key(&key, json_text(service, "namespace", ""), json_text(service, "service", ""), "");
        if (batch.count < inquiry->wanted.count && table_find(&inquiry->wanted, key.data, key.length) != TABLE_NONE)
            inquiry->asked[batch.count++] = service;
    }
    link_get_batch(&link, &batch);
    return true;
}

/* That it lists no profile proves nothing: it may have restarted, and it shows a reader only some namespaces. */
static void ask_collector(struct deliveries *self) {
    AUTO(release_collector_inquiry)
    struct collector_inquiry inquiry = {.deliveries = self, .recent = DELIVERIES_RECENT_SECONDS * SECOND};
    for (size_t i = 0; i < self->pods.count; i++) {
        const struct sidecar_pod *pod = pod_at(self, i);
        const char *backend = json_text(json_get(pod->config, "backend"), "kind", BACKEND_DEFAULT);
        if (lacks_proof(self, pod) && text_is(backend, "collector"))
            want_services(&inquiry, pod);
    }
    struct error err;
    if (inquiry.wanted.count && !ask_for_versions(&inquiry, &err))
        log_warning("the collector was not asked whose profiles it has: %s", err.text);
}

/* ---- All of them ---- */

/* Returns how many there are. */
static size_t presume_unread(struct deliveries *self, const char *reason) {
    size_t count = 0;
    for (size_t i = 0; i < self->pods.count; i++) {
        if (pod_at(self, i)->needs_log) {
            conclude(pod_at(self, i), DELIVERY_UNKNOWN, "its sidecar's log was not read: %s", reason);
            count++;
        }
    }
    return count;
}

static void ask_around(struct deliveries *self) {
    api_proxy_get_batch(self->proxy,
                        &(struct batch){self->pods.count, BATCH_MAX_AT_ONCE, write_log_path, take_log, self});
    ask_collector(self);
    api_proxy_get_batch(self->proxy,
                        &(struct batch){self->pods.count, BATCH_MAX_AT_ONCE, write_metrics_path, take_metrics, self});
}

bool deliveries_learn(struct deliveries *deliveries, const struct workloads *workloads, struct error *err) {
    deliveries->pods.value_size = sizeof(struct sidecar_pod);
    deliveries->timeouts_by_node.value_size = sizeof(unsigned);
    if (!add_pods(deliveries, workloads))
        return error_no_memory(err);
    if (deliveries->asks_nobody)
        presume_unread(deliveries, "you gave --no-logs");
    else if (!deliveries->proxy->client)
        presume_unread(deliveries, deliveries->proxy->failure.text);
    else if (presume_unread(deliveries, "the others took too long; audit one namespace at a time"))
        ask_around(deliveries);
    for (size_t i = 0; i < deliveries->pods.count; i++) {
        struct sidecar_pod *pod = pod_at(deliveries, i);
        if (pod->delivery == DELIVERY_UNPROVEN && is_proven(deliveries, pod))
            pod->delivery = DELIVERY_YES;
    }
    return !deliveries->failed || error_no_memory(err);
}

void deliveries_tell(const struct deliveries *deliveries, const cJSON *object, struct object_facts *facts) {
    uintptr_t key = (uintptr_t)object;
    uint32_t id = table_find(&deliveries->pods, &key, sizeof key);
    if (id == TABLE_NONE)
        return;
    facts->delivery = pod_at(deliveries, id)->delivery;
    facts->reason = buffer_text(&pod_at(deliveries, id)->reason);
}

void deliveries_release(struct deliveries *deliveries) {
    for (size_t i = 0; i < deliveries->pods.count; i++) {
        cJSON_Delete(pod_at(deliveries, i)->config);
        buffer_release(&pod_at(deliveries, i)->reason);
    }
    table_release(&deliveries->pods);
    table_release(&deliveries->proven);
    table_release(&deliveries->timeouts_by_node);
}
