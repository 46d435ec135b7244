#include "collector/verdicts/announcer.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

#include "common/log.h"
#include "common/metrics.h"
#include "common/timer.h"

#define RETRY_DELAY (10 * SECOND)
/* So that no pod's settings, which may hold secrets, reach the collector. */
#define METADATA_ONLY "Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

enum { MOST_ATTEMPTS = 6, MOST_OWNERS = 3 };

/* The owners that are owned in turn. Any other is the workload, and need not be read. */
static const struct {
    const char *api_version, *kind, *resource;
} middlemen[] = {{"apps/v1", "ReplicaSet", "replicasets"}, {"batch/v1", "Job", "jobs"}};

struct errand {
    STAILQ_ENTRY(errand) link;
    struct buffer namespace, pods, message, identity;
    const char *reason;
    bool is_warning;
    size_t pod;   /* where in `pods` the current one starts */
    cJSON *owner; /* the highest that is known so far, as an owner reference */
    unsigned owners, attempts;
};

struct announcer {
    struct kube_api *api;
    struct event *retry;
    STAILQ_HEAD(, errand) errands; /* the first is under way */
    size_t count;
    uint64_t posted, failed;
};

static void start(struct announcer *announcer);

static void free_errand(struct errand *errand) {
    buffer_release(&errand->namespace);
    buffer_release(&errand->pods);
    buffer_release(&errand->message);
    buffer_release(&errand->identity);
    release_json(&errand->owner);
    free(errand);
}

static void count_failure(struct announcer *announcer, const char *namespace, const char *message, const char *cause) {
    announcer->failed++;
    log_line(LOG_LEVEL_WARNING, LOG_FIELDS("namespace", namespace, "event", message), "cannot post an Event: %s",
             cause);
}

/* `err` is NULL for a success. The next errand starts from the timer, so that failures cannot recurse. */
static void finish(struct announcer *announcer, const struct error *err) {
    struct errand *errand = STAILQ_FIRST(&announcer->errands);
    if (err && err->code != EACCES && err->code != ENOENT && ++errand->attempts < MOST_ATTEMPTS) {
        timer_set(announcer->retry, RETRY_DELAY);
        return;
    }
    if (err)
        count_failure(announcer, buffer_text(&errand->namespace), buffer_text(&errand->message), err->text);
    announcer->posted += !err;
    STAILQ_REMOVE_HEAD(&announcer->errands, link);
    free_errand(errand);
    if (--announcer->count)
        timer_set(announcer->retry, 0);
}

static void on_posted(void *announcer, struct http_reply *reply) {
    struct error err;
    finish(announcer, kube_event_result(reply, &err) ? NULL : &err);
}

static void post(struct announcer *announcer) {
    const struct errand *errand = STAILQ_FIRST(&announcer->errands);
    const cJSON *owner = errand->owner;
    const struct kube_event event = {.about = {json_text(owner, "apiVersion", ""), json_text(owner, "kind", ""),
                                               buffer_text(&errand->namespace), json_text(owner, "name", ""),
                                               json_text(owner, "uid", "")},
                                     .reporter = "podprof-collector",
                                     .reason = errand->reason,
                                     .message = buffer_text(&errand->message),
                                     .identity = buffer_text(&errand->identity),
                                     .is_warning = errand->is_warning};
    struct error err;
    if (!kube_event_post(announcer->api, &event, on_posted, announcer, &err))
        finish(announcer, &err);
}

static void on_read(void *context, struct http_reply *reply);

static void read_object(struct announcer *announcer, const char *api, const char *resource, const char *name) {
    AUTO(buffer_release) struct buffer path = {0};
    buffer_printf(&path, "/%s/%s/namespaces/", strchr(api, '/') ? "apis" : "api", api);
    http_append_escaped(&path, buffer_text(&STAILQ_FIRST(&announcer->errands)->namespace));
    buffer_printf(&path, "/%s/", resource);
    http_append_escaped(&path, name);
    struct error err;
    const struct http_request request = {.url = buffer_text(&path), .headers = HTTP_HEADERS(METADATA_ONLY)};
    if (path.failed ? !error_no_memory(&err) : !kube_api_send(announcer->api, &request, on_read, announcer, &err))
        finish(announcer, &err);
}

static void climb(struct announcer *announcer) {
    struct errand *errand = STAILQ_FIRST(&announcer->errands);
    for (size_t i = 0; i < COUNT_OF(middlemen) && errand->owners < MOST_OWNERS; i++) {
        if (strcmp(json_text(errand->owner, "apiVersion", ""), middlemen[i].api_version) == 0 &&
            strcmp(json_text(errand->owner, "kind", ""), middlemen[i].kind) == 0) {
            read_object(announcer, middlemen[i].api_version, middlemen[i].resource,
                        json_text(errand->owner, "name", ""));
            return;
        }
    }
    post(announcer);
}

static const cJSON *controller_of(const cJSON *metadata) {
    const cJSON *owner;
    cJSON_ArrayForEach (owner, json_get(metadata, "ownerReferences")) {
        if (json_flag(owner, "controller", false))
            return owner;
    }
    return NULL;
}

static cJSON *refer_to_pod(const cJSON *metadata) {
    cJSON *reference = cJSON_CreateObject();
    cJSON_AddStringToObject(reference, "apiVersion", "v1");
    cJSON_AddStringToObject(reference, "kind", "Pod");
    cJSON_AddStringToObject(reference, "name", json_text(metadata, "name", ""));
    cJSON_AddStringToObject(reference, "uid", json_text(metadata, "uid", ""));
    return reference;
}

static void on_read(void *context, struct http_reply *reply) {
    struct announcer *announcer = context;
    struct errand *errand = STAILQ_FIRST(&announcer->errands);
    struct error err;
    AUTO(release_json) cJSON *object = kube_api_result(reply, &err);
    const cJSON *metadata = json_get(object, "metadata"), *controller = controller_of(metadata);
    if (!object && err.code == ENOENT) {
        errand->pod += strlen(errand->pods.data + errand->pod) + 1;
        start(announcer);
    } else if (!object) {
        finish(announcer, &err);
    } else if (controller) {
        release_json(&errand->owner);
        errand->owner = cJSON_Duplicate(controller, true);
        errand->owners++;
        climb(announcer);
    } else {
        errand->owner = errand->owner ?: refer_to_pod(metadata);
        post(announcer);
    }
}

static void start(struct announcer *announcer) {
    struct errand *errand = STAILQ_FIRST(&announcer->errands);
    release_json(&errand->owner);
    errand->owners = 0;
    if (errand->pod < errand->pods.length)
        read_object(announcer, "v1", "pods", errand->pods.data + errand->pod);
    else
        finish(announcer, &(struct error){ENOENT, "none of the release's latest pods is left"});
}

static void on_retry(UNUSED evutil_socket_t fd, UNUSED short what, void *announcer) {
    start(announcer);
}

void announcer_add(struct announcer *announcer, const struct announcement *announcement) {
    struct errand *errand = announcer->count < ANNOUNCER_MAX_WAITING ? calloc(1, sizeof *errand) : NULL;
    if (!errand) {
        count_failure(announcer, announcement->namespace, announcement->message, "too many are waiting");
        return;
    }
    *errand = (struct errand){.reason = announcement->reason, .is_warning = announcement->is_warning};
    buffer_append_text(&errand->namespace, announcement->namespace);
    buffer_append(&errand->pods, announcement->pods->data, announcement->pods->length);
    buffer_append_text(&errand->message, announcement->message);
    buffer_append_text(&errand->identity, announcement->identity);
    STAILQ_INSERT_TAIL(&announcer->errands, errand, link);
    if (!announcer->count++)
        start(announcer);
}

struct announcer *announcer_new(struct event_base *loop, struct error *err) {
    struct announcer *announcer = calloc(1, sizeof *announcer);
    if (announcer)
        STAILQ_INIT(&announcer->errands);
    if (!announcer || !(announcer->retry = evtimer_new(loop, on_retry, announcer)))
        error_no_memory(err);
    else if ((announcer->api = kube_api_new(loop, err)))
        return announcer;
    announcer_free(announcer);
    return NULL;
}

void announcer_free(struct announcer *announcer) {
    if (!announcer)
        return;
    kube_api_free(announcer->api);
    timer_free(announcer->retry);
    for (struct errand *errand = STAILQ_FIRST(&announcer->errands), *next; errand; errand = next) {
        next = STAILQ_NEXT(errand, link);
        free_errand(errand);
    }
    free(announcer);
}

void announcer_metrics(const struct announcer *announcer, struct buffer *out) {
    const char *name = "podprof_collector_events_total";
    metrics_describe(out, name, "counter", "Events about releases, by what became of them.");
    metrics_value(out, name, METRIC_LABELS("outcome", "posted"), (double)announcer->posted);
    metrics_value(out, name, METRIC_LABELS("outcome", "failed"), (double)announcer->failed);
}
