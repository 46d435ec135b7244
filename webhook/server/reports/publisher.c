#include "webhook/server/reports/publisher.h"

#include <errno.h>

#include "common/log.h"
#include "common/timer.h"
#include "webhook/decisions/reports/policy_report.h"

#define REPORTS_API "/apis/" POLICY_REPORT_API
#define CALL_TIMEOUT (10 * SECOND)

static void end_round(struct publisher *self) {
    table_release(&self->digests);
    self->is_failing = self->failed > self->failed_before;
    self->is_in_round = false;
    self->rested_since = clock_steady();
}

static void note_failure(struct publisher *self, const struct error *err) {
    if (!self->is_failing && self->failed == self->failed_before)
        log_warning("cannot keep the PolicyReports up to date, and will keep trying: %s", err->text);
    self->failed++;
}

static void give_up_round(struct publisher *self, const struct error *err) {
    note_failure(self, err);
    end_round(self);
}

static void call_api(struct publisher *self, struct http_request request, http_done *done) {
    struct error err;
    request.timeout = CALL_TIMEOUT;
    self->call = kube_api_send(self->api, &request, done, self, &err);
    if (!self->call)
        give_up_round(self, &err);
}

/* ---- Each namespace in turn ---- */

static void on_written(void *context, struct http_reply *reply) {
    struct publisher *self = context;
    struct error err;
    self->call = NULL;
    AUTO(release_json) cJSON *result = kube_api_result(reply, &err);
    self->written += result != NULL;
    if (!result && err.code != ENOENT) /* the report, or its namespace, has just gone */
        note_failure(self, &err);
    timer_set(self->timer, SECOND / PUBLISHER_WRITES_PER_SECOND);
}

static void write_report(struct publisher *self, const char *namespace, const struct buffer *report) {
    AUTO(buffer_release) struct buffer path = {0};
    buffer_append_text(&path, REPORTS_API "/namespaces/");
    http_append_escaped(&path, namespace);
    buffer_append_text(&path, "/policyreports/" POLICY_REPORT_NAME);
    struct http_request request = {.method = "DELETE"};
    if (report->length) {
        buffer_append_text(&path, "?fieldManager=podprof-webhook&force=true");
        request = (struct http_request){.method = "PATCH",
                                        .content_type = "application/apply-patch+yaml",
                                        .body = report->data,
                                        .body_size = report->length};
    }
    request.url = path.failed ? "" : path.data;
    call_api(self, request, on_written);
}

/* One namespace for each pass of the event loop, so that no review waits for more. */
static void take_step(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct publisher *self = context;
    if (self->next == self->digests.count) {
        end_round(self);
        return;
    }
    uint32_t id = self->next++;
    const char *namespace = table_key(&self->digests, id, NULL);
    AUTO(policy_report_release) struct policy_report report = {0};
    if (!policy_report_make(self->book, namespace, self->owner_uid, &report))
        give_up_round(self, &(struct error){ENOMEM, "out of memory"});
    else if (text_is(report.digest, table_value(&self->digests, id)))
        timer_set(self->timer, MILLISECOND);
    else
        write_report(self, namespace, &report.json);
}

/* ---- The start of a round ---- */

static void on_owner(void *context, struct http_reply *reply) {
    struct publisher *self = context;
    struct error err;
    self->call = NULL;
    AUTO(release_json) cJSON *owner = kube_api_result(reply, &err);
    if (!owner) {
        give_up_round(self, &err);
        return;
    }
    snprintf(self->owner_uid, sizeof self->owner_uid, "%s", json_text(json_get(owner, "metadata"), "uid", ""));
    timer_set(self->timer, 0);
}

/* `digest` is NULL to leave it as it is. */
static bool add_namespace(struct publisher *self, const char *namespace, const char *digest) {
    uint32_t id = table_add(&self->digests, namespace, strlen(namespace), NULL);
    if (id != TABLE_NONE && digest)
        snprintf(table_value(&self->digests, id), POLICY_REPORT_DIGEST_SIZE, "%s", *digest ? digest : "none");
    return id != TABLE_NONE;
}

static bool add_namespaces(struct publisher *self, const cJSON *reports) {
    const cJSON *report;
    cJSON_ArrayForEach (report, json_get(reports, "items")) {
        const cJSON *metadata = json_get(report, "metadata");
        if (!add_namespace(self, json_text(metadata, "namespace", ""),
                           json_text(json_get(metadata, "annotations"), POLICY_REPORT_DIGEST, "")))
            return false;
    }
    for (size_t i = 0; i < self->book->count; i++)
        if (self->book->cases[i]->count && !add_namespace(self, open_case_namespace(self->book->cases[i]).name, NULL))
            return false;
    return true;
}

static void on_listed(void *context, struct http_reply *reply) {
    struct publisher *self = context;
    struct error err;
    self->call = NULL;
    AUTO(release_json) cJSON *reports = kube_api_result(reply, &err);
    if (!reports && err.code != ENOENT) /* which says that the resource is not installed */
        give_up_round(self, &err);
    else if (reports && !add_namespaces(self, reports))
        give_up_round(self, &(struct error){ENOMEM, "out of memory"});
    else if (!self->digests.count)
        end_round(self);
    else
        call_api(self,
                 (struct http_request){.url = "/apis/rbac.authorization.k8s.io/v1/clusterroles/" POLICY_REPORT_OWNER},
                 on_owner);
}

void publisher_tick(struct publisher *publisher) {
    bool has_news = publisher->changes_seen != publisher->book->changes;
    int64_t rest = (has_news ? PUBLISHER_REST_SECONDS : PUBLISHER_RENEW_SECONDS) * SECOND;
    if (publisher->is_in_round || (publisher->rested_since && clock_steady() - publisher->rested_since < rest))
        return;
    publisher->is_in_round = true;
    publisher->changes_seen = publisher->book->changes;
    publisher->failed_before = publisher->failed;
    publisher->digests.value_size = POLICY_REPORT_DIGEST_SIZE;
    publisher->next = 0;
    const struct http_request request = {
        .url = REPORTS_API "/policyreports?fieldSelector=metadata.name%3D" POLICY_REPORT_NAME,
        .headers = HTTP_HEADERS("Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"),
        .reply_limit = PUBLISHER_LIST_MAX_BYTES};
    call_api(publisher, request, on_listed);
}

bool publisher_start(struct publisher *publisher, struct event_base *loop, struct kube_api *api,
                     const struct casebook *book, struct error *err) {
    *publisher = (struct publisher){.api = api, .book = book, .timer = evtimer_new(loop, take_step, publisher)};
    return publisher->timer || error_no_memory(err);
}

void publisher_release(struct publisher *publisher) {
    http_call_cancel(TAKE(publisher->call));
    timer_free(TAKE(publisher->timer));
    table_release(&publisher->digests);
}
