#include "certs/reconcile.h"

#include <errno.h>
#include <string.h>

#include "certs/object.h"
#include "common/base64.h"
#include "common/log.h"
#include "contract/pod.h"
#include "contract/probe.h"

#define RENEW_ANNOTATION PODPROF_DOMAIN "/renew"

enum { NAME_BYTES = 128 };

/* Fields are keys and values in turn. Also takes back a request for renewal. */
static bool write_secret(struct kube_api *api, const struct object *secret, const char *const *fields,
                         struct error *err) {
    AUTO(release_json) cJSON *patch = object_begin_patch(secret);
    cJSON_AddNullToObject(cJSON_AddObjectToObject(json_get(patch, "metadata"), "annotations"), RENEW_ANNOTATION);
    cJSON *data = cJSON_AddObjectToObject(patch, "stringData");
    for (; *fields; fields += 2)
        if (!cJSON_AddStringToObject(data, fields[0], fields[1]))
            return error_no_memory(err);
    return object_patch(api, secret, patch, err);
}

static bool publish_to_configuration(struct kube_api *api, const char *kind, const char *name, const char *bundle,
                                     struct error *err) {
    AUTO(buffer_release) struct buffer encoded = {0};
    AUTO(release_object) struct object configuration = {0};
    if (!base64_encode(&encoded, bundle, strlen(bundle)))
        return error_no_memory(err);
    if (!object_load_webhooks(api, kind, name, &configuration, err))
        return false;

    AUTO(release_json) cJSON *patch = object_begin_patch(&configuration);
    cJSON *changes = cJSON_AddArrayToObject(patch, "webhooks");
    const cJSON *webhook;
    cJSON_ArrayForEach (webhook, json_get(configuration.json, "webhooks")) {
        if (strcmp(json_text(json_get(webhook, "clientConfig"), "caBundle", ""), buffer_text(&encoded)) == 0)
            continue;
        cJSON *change = cJSON_CreateObject();
        cJSON_AddItemToArray(changes, change);
        cJSON_AddStringToObject(change, "name", json_text(webhook, "name", ""));
        cJSON_AddStringToObject(cJSON_AddObjectToObject(change, "clientConfig"), "caBundle", buffer_text(&encoded));
    }
    if (cJSON_GetArraySize(changes) == 0)
        return true;
    log_info("giving the %s webhooks of %s their authority", kind, name);
    return object_patch(api, &configuration, patch, err);
}

static bool publish_to_webhooks(struct kube_api *api, const char *name, const char *bundle, struct error *err) {
    return publish_to_configuration(api, "mutating", name, bundle, err) &&
           publish_to_configuration(api, "validating", name, bundle, err);
}

static bool publish_to_sidecars(struct kube_api *api, const char *bundle, struct error *err) {
    AUTO(release_object) struct object map = {0};
    if (!object_load(api, "configmaps", AUTHORITY_NAME, &map, err))
        return false;
    if (strcmp(json_text(json_get(map.json, "data"), "ca.crt", ""), bundle) == 0)
        return true;
    AUTO(release_json) cJSON *patch = object_begin_patch(&map);
    cJSON_AddStringToObject(cJSON_AddObjectToObject(patch, "data"), "ca.crt", bundle);
    log_info("giving new sidecars the collector's authority");
    return object_patch(api, &map, patch, err);
}

static bool publish(const struct reconciler *self, const char *for_webhook, const char *for_collector,
                    struct error *err) {
    /* The API server hears of changes in order. So once the probe's entries work, the real ones do. */
    return publish_to_webhooks(self->api, WEBHOOKS_NAME, for_webhook, err) &&
           (!self->probe || publish_to_webhooks(self->api, PROBE_CONFIGURATION, for_webhook, err)) &&
           (!self->collector || publish_to_sidecars(self->api, for_collector, err));
}

static bool keep_authorities(struct reconciler *self, time_t now, struct authorities *authorities,
                             struct buffer *bundle, struct error *err) {
    AUTO(release_object) struct object secret = {0};
    AUTO(buffer_release) struct buffer keys = {0};
    bool changed = false;
    if (!object_load(self->api, "secrets", AUTHORITY_NAME, &secret, err) ||
        !object_read_secret(&secret, "ca.crt", bundle, err) || !object_read_secret(&secret, "ca.key", &keys, err))
        return false;
    if (!authorities_read(buffer_text(bundle), buffer_text(&keys), authorities, err))
        return error_wrap(err, "restore Secret " AUTHORITY_NAME ", or empty it to get a new authority");
    if (!authorities_advance(authorities, self->lifetimes, now, &changed, err))
        return false;
    self->authority_expiry = identity_expiry(authorities_signer(authorities, self->lifetimes, now));
    if (!changed)
        return true;
    buffer_clear(bundle);
    buffer_clear(&keys);
    if (!authorities_write(authorities, bundle, &keys))
        return error_no_memory(err);
    log_info("changing the bundle of authorities, which now has %zu", authorities->count);
    return write_secret(self->api, &secret, (const char *[]){"ca.crt", bundle->data, "ca.key", keys.data, NULL}, err);
}

static bool keep_server(struct reconciler *self, const char *component, const struct authorities *authorities,
                        const char *bundle, time_t now, struct error *err) {
    char secret_name[NAME_BYTES], host[NAME_BYTES];
    snprintf(secret_name, sizeof secret_name, "podprof-%s-tls", component);
    snprintf(host, sizeof host, "podprof-%s.%s.svc", component, kube_api_namespace(self->api));
    const char *const names[] = {host, "localhost", "127.0.0.1", NULL}; /* the last two for a port-forward */

    AUTO(release_object) struct object secret = {0};
    AUTO(buffer_release) struct buffer certificate = {0};
    AUTO(buffer_release) struct buffer key = {0};
    if (!object_load(self->api, "secrets", secret_name, &secret, err) ||
        !object_read_secret(&secret, "tls.crt", &certificate, err) ||
        !object_read_secret(&secret, "tls.key", &key, err))
        return false;
    const char *reason =
        json_at(secret.json, "metadata", "annotations", RENEW_ANNOTATION)
            ? "it was asked for"
            : rotation_reason(buffer_text(&certificate), buffer_text(&key), names, authorities, self->lifetimes, now);
    if (!reason)
        return true;

    AUTO(identity_release) struct identity server = {0};
    const struct identity *signer = authorities_signer(authorities, self->lifetimes, now);
    if (!identity_make_server(signer, names, now, now + self->lifetimes.server, &server, err))
        return false;
    buffer_clear(&certificate);
    buffer_clear(&key);
    if (!identity_append_certificate(&certificate, &server) || !identity_append_key(&key, &server))
        return error_no_memory(err);
    const char *const fields[] = {"tls.crt", certificate.data, "tls.key", key.data, "ca.crt", bundle, NULL};
    if (!write_secret(self->api, &secret, fields, err))
        return false;
    log_info("issued the %s's certificate: %s", component, reason);
    self->issued++;
    return true;
}

static bool read_foreign_authority(struct kube_api *api, const char *name, struct buffer *out, struct error *err) {
    AUTO(release_object) struct object secret = {0};
    return object_load(api, "secrets", name, &secret, err) && object_read_secret(&secret, "ca.crt", out, err) &&
           (strstr(buffer_text(out), "-----BEGIN CERTIFICATE-----") ||
            error_set(err, EINVAL, "Secret %s needs the PEM certificate of its authority under ca.crt", name));
}

bool certs_reconcile(struct reconciler *self, time_t now, struct error *err) {
    AUTO(buffer_release) struct buffer bundle = {0};
    if (self->webhook_secret) {
        AUTO(buffer_release) struct buffer other = {0};
        return read_foreign_authority(self->api, self->webhook_secret, &bundle, err) &&
               (!self->collector || read_foreign_authority(self->api, self->collector_secret, &other, err)) &&
               publish(self, bundle.data, buffer_text(&other), err);
    }
    /* Trust comes first: a server starts as soon as it has a certificate. */
    AUTO(authorities_release) struct authorities authorities = {0};
    return keep_authorities(self, now, &authorities, &bundle, err) && publish(self, bundle.data, bundle.data, err) &&
           keep_server(self, "webhook", &authorities, bundle.data, now, err) &&
           (!self->collector || keep_server(self, "collector", &authorities, bundle.data, now, err));
}
