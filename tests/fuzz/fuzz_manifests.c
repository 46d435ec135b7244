/* YAML and JSON manifests, through injection and out again. What is written must be readable. */
#include <stdint.h>

#include "webhook/decisions/offline/rewrite.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool inject(void *settings, struct manifest *manifest, struct error *err) {
    return manifest_inject(manifest, settings, err);
}

static void gather(void *out, const char *bytes, size_t count) {
    buffer_append(out, bytes, count);
}

static bool is_readable(const struct buffer *text) {
    AUTO(yaml_stream_release) struct yaml_stream stream = {0};
    struct error err;
    bool is_read = yaml_stream_open(buffer_text(text), text->length, &stream, &err);
    for (struct yaml_document document = {0}; is_read && yaml_stream_next(&stream, &document);) {
        AUTO(release_json) cJSON *root = NULL;
        is_read = yaml_document_read(&document, NULL, &root, &err);
    }
    return is_read || strstr(err.text, "nested deeper"); /* a List adds two levels to its items */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct policy *policy;
    static struct settings *settings;
    struct error err;
    if (!policy) {
        policy = policy_load(NULL, NULL, &err);
        settings = settings_load(NULL, DEFAULT_IMAGE, NULL, &err);
    }
    AUTO(manifests_release)
    struct manifests manifests = {
        .default_namespace = "a", .is_all_enabled = true, .policy = policy, .settings = settings};
    if (!manifests_add(&manifests, "input", (const char *)data, size, &err) ||
        !manifests_visit(&manifests, inject, settings, &err))
        return 0;
    for (enum rewrite_format format = REWRITE_YAML; format <= REWRITE_JSON; format++) {
        AUTO(buffer_release) struct buffer out = {0};
        if (!manifests_rewrite(&manifests, format, gather, &out, &err) || !is_readable(&out))
            abort();
    }
    return 0;
}
