#include "certs/probe.h"

#include <errno.h>
#include <string.h>

#include "certs/object.h"
#include "common/clock.h"
#include "contract/probe.h"

/* A mutating call and then the validating ones may each take 30 s, the most that Kubernetes allows. */
#define PATIENCE (65 * SECOND)

static bool dry_run(struct kube_api *api, struct http_reply *reply, struct error *err) {
    AUTO(release_json) cJSON *patch = cJSON_CreateObject();
    AUTO(buffer_release) struct buffer url = {0}, body = {0};
    cJSON *labels = cJSON_AddObjectToObject(cJSON_AddObjectToObject(patch, "metadata"), "labels");
    if (!cJSON_AddStringToObject(labels, PROBE_LABEL, "true") || !json_append(&body, patch) ||
        !buffer_printf(&url, "/api/v1/namespaces/%s/configmaps/" AUTHORITY_NAME "?dryRun=All", kube_api_namespace(api)))
        return error_no_memory(err);
    const struct http_request request = {.method = "PATCH",
                                         .url = url.data,
                                         .content_type = "application/merge-patch+json",
                                         .body = body.data,
                                         .body_size = body.length,
                                         .timeout = PATIENCE};
    AUTO(release_json) cJSON *result = kube_api_fetch(api, &request, reply, err) ? kube_api_result(reply, err) : NULL;
    return result;
}

bool probe_webhook(struct kube_api *api, struct error *err) {
    static const char *const names[] = {PROBE_NAMES};
    AUTO(http_reply_release) struct http_reply reply = {0};
    if (!dry_run(api, &reply, err))
        return false;
    /* A dry run also passes if the API server has not yet heard of the entries. Only a warning proves a call. */
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char answer[64];
        snprintf(answer, sizeof answer, PROBE_ANSWER "%s", names[i]);
        if (!strstr(buffer_text(&reply.headers), answer))
            return error_set(err, EAGAIN, "no answer came through the entry %s.probe.podprof.dev", names[i]);
    }
    return true;
}
