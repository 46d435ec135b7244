#include "certs/verify.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "certs/object.h"
#include "common/base64.h"
#include "common/clock.h"

enum { PATIENCE_SECONDS = 45 };

static bool answers(const struct kube_api *api, const char *component, const char *authority, struct error *err) {
    char url[256];
    snprintf(url, sizeof url, "https://podprof-%s.%s.svc/readyz", component, kube_api_namespace(api));
    if (!*authority)
        return error_set(err, ENOENT, "the %s's authority is not published; see the log of podprof-certs", component);
    const struct http_client_options trust = {.ca_pem = authority, .ca_only = true};
    AUTO(release_http_client) struct http_client *client = http_client_new(NULL, &trust, err);
    AUTO(http_reply_release) struct http_reply reply = {0};
    if (!client || !http_client_fetch(client, &(struct http_request){.url = url, .direct = true}, &reply, err))
        return error_wrap(err, "call the %s", component);
    if (!http_reply_ok(&reply))
        return error_set(err, EIO, "the %s answered %d: %s", component, reply.status, buffer_text(&reply.body));
    printf("ok: the %s answers with a trusted certificate\n", component);
    return true;
}

static bool verify_webhook(struct kube_api *api, struct error *err) {
    AUTO(release_object) struct object configuration = {0};
    AUTO(buffer_release) struct buffer authority = {0};
    if (!object_load_webhooks(api, "mutating", WEBHOOKS_NAME, &configuration, err))
        return false;
    const cJSON *first = cJSON_GetArrayItem(json_get(configuration.json, "webhooks"), 0);
    const char *encoded = json_text(json_get(first, "clientConfig"), "caBundle", "");
    return (base64_decode(&authority, encoded, strlen(encoded)) || error_no_memory(err)) &&
           answers(api, "webhook", buffer_text(&authority), err);
}

static bool verify_collector(struct kube_api *api, struct error *err) {
    AUTO(release_object) struct object map = {0};
    return object_load(api, "configmaps", AUTHORITY_NAME, &map, err) &&
           answers(api, "collector", json_text(json_get(map.json, "data"), "ca.crt", ""), err);
}

/* For some seconds after a rollout, a Service can lead to a pod that is leaving, or to none. */
static bool soon_passes(bool (*verify)(struct kube_api *, struct error *), struct kube_api *api, struct error *err) {
    int64_t deadline = clock_steady() + PATIENCE_SECONDS * SECOND;
    for (bool is_first = true; !verify(api, err); is_first = false) {
        if (clock_steady() >= deadline)
            return false;
        if (is_first)
            printf("trying again for %d s: %s\n", PATIENCE_SECONDS, err->text);
        fflush(stdout);
        sleep(1);
    }
    return true;
}

bool certs_verify(bool collector) {
    puts("ok: this node has the image. An injected pod cannot start on a node that cannot pull it,\n"
         "    or in a namespace that lacks its pull secrets.");
    struct error err = {0};
    AUTO(release_kube_api) struct kube_api *api = kube_api_new(NULL, &err);
    if (api && soon_passes(verify_webhook, api, &err) && (!collector || soon_passes(verify_collector, api, &err)))
        return true;
    printf("FAILED: %s\n", err.text);
    return false;
}
