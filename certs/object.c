#include "certs/object.h"

#include <string.h>

#include "common/base64.h"

void release_object(struct object *object) {
    cJSON_Delete(object->json);
}

static cJSON *call(struct kube_api *api, const struct http_request *request, struct error *err) {
    AUTO(http_reply_release) struct http_reply reply = {0};
    return kube_api_fetch(api, request, &reply, err) ? kube_api_result(&reply, err) : NULL;
}

static bool load(struct kube_api *api, struct object *object, struct error *err) {
    object->json = call(api, &(struct http_request){.url = object->path}, err);
    return object->json || error_wrap(err, "read %s", object->path);
}

bool object_load(struct kube_api *api, const char *resource, const char *name, struct object *object,
                 struct error *err) {
    snprintf(object->path, sizeof object->path, "/api/v1/namespaces/%s/%s/%s", kube_api_namespace(api), resource, name);
    return load(api, object, err);
}

cJSON *object_begin_patch(const struct object *object) {
    cJSON *patch = cJSON_CreateObject();
    cJSON_AddStringToObject(cJSON_AddObjectToObject(patch, "metadata"), "resourceVersion",
                            json_text(json_get(object->json, "metadata"), "resourceVersion", ""));
    return patch;
}

bool object_patch(struct kube_api *api, const struct object *object, const cJSON *patch, struct error *err) {
    AUTO(buffer_release) struct buffer url = {0};
    AUTO(buffer_release) struct buffer body = {0};
    if (!buffer_printf(&url, "%s?fieldManager=podprof-certs", object->path) || !json_append(&body, patch))
        return error_no_memory(err);
    const struct http_request request = {.method = "PATCH",
                                         .url = url.data,
                                         .content_type = "application/strategic-merge-patch+json",
                                         .body = body.data,
                                         .body_size = body.length};
    AUTO(release_json) cJSON *result = call(api, &request, err);
    return result || error_wrap(err, "update %s", object->path);
}

bool object_read_secret(const struct object *secret, const char *key, struct buffer *out, struct error *err) {
    const char *encoded = json_text(json_get(secret->json, "data"), key, "");
    return base64_decode(out, encoded, strlen(encoded)) || error_no_memory(err);
}

bool object_load_webhooks(struct kube_api *api, const char *kind, const char *name, struct object *object,
                          struct error *err) {
    snprintf(object->path, sizeof object->path, "/apis/admissionregistration.k8s.io/v1/%swebhookconfigurations/%s",
             kind, name);
    return load(api, object, err);
}
