/* YAML and JSON manifests, through injection and out again. What is written must be readable. */
#include <stdint.h>

#include "webhook/decisions/offline/manifests.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct policy *policy;
    static struct settings *settings;
    struct error err;
    if (!policy) {
        policy = policy_load(NULL, NULL, &err);
        settings = settings_load(NULL, DEFAULT_IMAGE, NULL, &err);
    }
    AUTO(manifests_release) struct manifests manifests = {.default_namespace = "a", .is_all_enabled = true};
    bool is_fine = manifests_add(&manifests, "input", (const char *)data, size, &err);
    for (size_t i = 0; is_fine && i < manifests.count; i++) {
        struct decision decision = {0};
        is_fine = manifests_decide(&manifests, i, policy, settings, &decision, &err) &&
                  manifests_inject(&manifests, i, &decision, settings, &err);
        plan_release(&decision.plan);
    }
    for (int is_json = 0; is_fine && is_json <= 1; is_json++) {
        AUTO(buffer_release) struct buffer out = {0};
        AUTO(yaml_stream_release) struct yaml_stream again = {0};
        if (!(is_json ? manifests_append_json : manifests_append_yaml)(&manifests, &out))
            abort();
        /* A List adds two levels to its items. */
        if (!yaml_stream_parse(buffer_text(&out), out.length, &again, &err) && !strstr(err.text, "nested deeper"))
            abort();
    }
    return 0;
}
