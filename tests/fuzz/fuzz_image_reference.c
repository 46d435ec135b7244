/* An image reference, and after a line break a version annotation. What comes out must be safe to put in JSON
 * unescaped. */
#include <stdint.h>

#include "webhook/decisions/policy/judge.h"
#include "webhook/decisions/workload/quantity.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define SERVICE_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789._-"

static bool is_made_of(const char *text, const char *characters) {
    return *text && !text[strspn(text, characters)];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct policy *policy;
    if (!policy)
        policy = policy_load(NULL, NULL, &(struct error){0});
    AUTO(release_memory) char *image = strndup((const char *)data, size);
    char *version = strchr(image, '\n');
    if (version)
        *version++ = '\0';
    AUTO(release_json) cJSON *container = cJSON_CreateObject();
    quantity_of(cJSON_AddStringToObject(container, "image", image));
    const struct subject subject = {
        .namespace = "a",
        .identity = {span_of("web-3"), span_of("web"), span_of("6c9d7f8b54"), span_of("3"), true, true}};
    struct judgement judgement = {0};
    judge_container(&(struct judge){.policy = policy, .subject = &subject}, container,
                    (struct written){.text = version}, (struct written){.text = version}, &judgement);
    judgement_release(&judgement);
    if (!is_made_of(judgement.service, SERVICE_CHARACTERS) ||
        !is_made_of(judgement.version, SERVICE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ+:/~@"))
        abort();
    return 0;
}
