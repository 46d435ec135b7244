#include "webhook/server/catch_up.h"

#include <errno.h>

#include "common/log.h"
#include "common/metrics.h"
#include "common/timer.h"
#include "webhook/decisions/admission/catch_up_scope.h"

#define CHARTS_CONFIGURATION "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/podprof"
#define OUR_CONFIGURATION CHARTS_CONFIGURATION "-catch-up?fieldManager=podprof-webhook"
#define GATHERING_TIME (50 * MILLISECOND)
#define CALL_TIMEOUT (10 * SECOND)

static const struct {
    const char *group_path, *name;
} resources[OWNER_KIND_COUNT] = {
    [OWNER_DEPLOYMENT] = {"/apis/apps/v1", "deployments"}, [OWNER_STATEFUL_SET] = {"/apis/apps/v1", "statefulsets"},
    [OWNER_DAEMON_SET] = {"/apis/apps/v1", "daemonsets"},  [OWNER_JOB] = {"/apis/batch/v1", "jobs"},
    [OWNER_CRON_JOB] = {"/apis/batch/v1", "cronjobs"},
};

/* ---- Writing the configuration ---- */

/* `failure` is NULL if it went well. */
static void end_round(struct catch_up *self, const struct error *failure) {
    if (failure && !self->is_failing)
        log_warning("cannot update podprof-catch-up, so a workload that was annotated while the webhook was down may "
                    "need a restart: %s",
                    failure->text);
    self->is_failing = failure;
    self->has_tried = true;
    if (self->has_news)
        timer_set(self->timer, GATHERING_TIME);
    else if (failure || self->is_needed)
        timer_set(self->timer, (failure ? 2 : CATCH_UP_RENEW_SECONDS) * SECOND);
}

static void call_api(struct catch_up *self, struct http_request request, http_done *done) {
    struct error err;
    request.timeout = CALL_TIMEOUT;
    self->call = kube_api_send(self->api, &request, done, self, &err);
    if (!self->call)
        end_round(self, &err);
}

static void on_written(void *context, struct http_reply *reply) {
    struct catch_up *self = context;
    struct error err;
    self->call = NULL;
    AUTO(release_json) cJSON *result = kube_api_result(reply, &err);
    end_round(self, result ? NULL : &err);
}

static void write_entries(struct catch_up *self, const cJSON *originals) {
    AUTO(buffer_release) struct buffer patch = {0};
    catch_up_scope_append_patch(&patch, originals, buffer_text(&self->namespaces));
    if (patch.failed || self->namespaces.failed) {
        end_round(self, &(struct error){ENOMEM, "out of memory"});
        return;
    }
    const struct http_request request = {.method = "PATCH",
                                         .url = OUR_CONFIGURATION,
                                         .content_type = "application/merge-patch+json",
                                         .body = patch.data,
                                         .body_size = patch.length};
    call_api(self, request, on_written);
}

static void on_originals(void *context, struct http_reply *reply) {
    struct catch_up *self = context;
    struct error err;
    self->call = NULL;
    AUTO(release_json) cJSON *originals = kube_api_result(reply, &err);
    /* Whoever deletes the chart's configuration wants injection to stop. */
    if (originals || err.code == ENOENT)
        write_entries(self, originals);
    else
        end_round(self, &err);
}

static bool has_seen_every_kind(const struct catch_up *self) {
    for (enum owner_kind kind = 0; kind < OWNER_KIND_COUNT; kind++)
        if (!self->watches[kind].watch.has_tried)
            return false;
    return true;
}

static void begin_round(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct catch_up *self = context;
    /* A replica that is starting would take namespaces away from the others. */
    if (!has_seen_every_kind(self)) {
        timer_set(self->timer, GATHERING_TIME);
        return;
    }
    self->has_news = false;
    buffer_clear(&self->namespaces);
    self->is_needed = unmirrored_append_namespaces(self->sets, &self->namespaces) > 0;
    if (self->is_needed)
        call_api(self, (struct http_request){.url = CHARTS_CONFIGURATION}, on_originals);
    else
        write_entries(self, NULL);
}

static void announce_news(struct catch_up *self) {
    if (!self->has_news && !self->call)
        timer_set(self->timer, GATHERING_TIME);
    self->has_news = true;
}

/* ---- Following the workloads ---- */

static void note(struct owner_watch *owner, struct unmirrored *set, const cJSON *workload) {
    if (unmirrored_note(set, owner->kind, workload) || owner->catch_up->has_met_limit)
        return;
    owner->catch_up->has_met_limit = true;
    log_warning("%s %.63s/%.253s was annotated while the webhook was down, and is past the limit of %d such workloads "
                "or %d bytes of annotations; restart it",
                owner->watch.resource, json_text(json_get(workload, "metadata"), "namespace", ""),
                json_text(json_get(workload, "metadata"), "name", ""), UNMIRRORED_MAX_WORKLOADS, UNMIRRORED_MAX_BYTES);
}

static bool on_workload(void *context, enum watch_event event, const cJSON *workload) {
    struct owner_watch *owner = context;
    struct unmirrored *set = &owner->catch_up->sets[owner->kind];
    bool opted_in_before = unmirrored_opts_in(set, workload);
    switch (event) {
    case WATCH_LIST_BEGINS:
        unmirrored_release(&owner->listed);
        return true;
    case WATCH_LISTED:
        note(owner, &owner->listed, workload);
        return true;
    case WATCH_LIST_ENDS:
        unmirrored_release(set);
        *set = owner->listed;
        owner->listed = (struct unmirrored){0};
        announce_news(owner->catch_up);
        return true;
    case WATCH_DELETED:
        unmirrored_forget(set, workload);
        break;
    default:
        note(owner, set, workload);
    }
    if (unmirrored_opts_in(set, workload) != opted_in_before)
        announce_news(owner->catch_up);
    return true;
}

bool catch_up_start(struct catch_up *catch_up, struct event_base *loop, struct kube_api *api, struct error *err) {
    if (!catch_up->is_enabled || !api)
        return true;
    catch_up->api = api;
    catch_up->timer = evtimer_new(loop, begin_round, catch_up);
    if (!catch_up->timer)
        return error_no_memory(err);
    announce_news(catch_up);
    for (enum owner_kind kind = 0; kind < OWNER_KIND_COUNT; kind++) {
        struct owner_watch *owner = &catch_up->watches[kind];
        *owner = (struct owner_watch){.kind = kind, .catch_up = catch_up};
        owner->watch = (struct resource_watch){.group_path = resources[kind].group_path,
                                               .resource = resources[kind].name,
                                               .on_event = on_workload,
                                               .context = owner};
        if (!resource_watch_start(&owner->watch, loop, api, err))
            return false;
    }
    return true;
}

void catch_up_release(struct catch_up *catch_up) {
    for (enum owner_kind kind = 0; kind < OWNER_KIND_COUNT; kind++) {
        resource_watch_stop(&catch_up->watches[kind].watch);
        unmirrored_release(&catch_up->watches[kind].listed);
        unmirrored_release(&catch_up->sets[kind]);
    }
    http_call_cancel(TAKE(catch_up->call));
    timer_free(TAKE(catch_up->timer));
    buffer_release(&catch_up->namespaces);
}

bool catch_up_is_ready(const struct catch_up *catch_up) {
    return !catch_up->api || catch_up->has_tried;
}

void catch_up_metrics(const struct catch_up *catch_up, struct buffer *out) {
    if (!catch_up->api)
        return;
    size_t count = 0;
    bool is_current = catch_up->has_tried && !catch_up->is_failing;
    for (enum owner_kind kind = 0; kind < OWNER_KIND_COUNT; kind++) {
        count += catch_up->sets[kind].count;
        is_current &= catch_up->watches[kind].watch.is_current;
    }
    metrics_single(out, "podprof_unmirrored_workloads", "gauge",
                   "Workloads whose templates lack annotations that were written while the webhook was down.",
                   (double)count);
    metrics_single(out, "podprof_catch_up_current", "gauge", "Whether the webhook can find those and reach their pods.",
                   is_current);
}
