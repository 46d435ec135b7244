/* The policy and settings files. */
#include <stdint.h>

#include "webhook/decisions/inject/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error err;
    settings_free(settings_parse((const char *)data, size, DEFAULT_IMAGE, &err));
    AUTO(release_policy) struct policy *policy = policy_parse((const char *)data, size, &err);
    AUTO(release_json) cJSON *pod = cJSON_Parse("{\"kind\":\"Pod\",\"name\":\"app\",\"image\":\"cart:v1.2-9f86d08\"}");
    struct subject subject;
    if (!policy || !subject_from_object(&subject, pod, "shop"))
        return 0;
    struct judgement judgement = {0};
    judge_container(&(struct judge){.policy = policy, .subject = &subject}, pod, (struct written){0},
                    (struct written){.text = "main-66"}, &judgement);
    judgement_release(&judgement);
    if (!*judgement.service || !*judgement.version)
        abort();
    return 0;
}
