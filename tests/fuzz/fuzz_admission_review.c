/* Both phases of a review under a strict policy. A reply must be JSON, and a patched object must need no second patch.
 * Beside "request", the input may have "images": the platforms of each reference, or null for a lookup under way. */
#include <stdint.h>

#include "webhook/decisions/admission/review.h"
#include "webhook/decisions/inject/inject.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char policy_text[] = "{mode: deny, maxVersionsPerDay: 2, rules: [{namespaces: [a*], allow: [release], "
                                  "pattern: '^v', service: '{workload}-{label:app}'}]}";
static const char settings_text[] = "{architectures: [amd64], imagePullSecrets: [a], config: {metricsPort: 80}}";

static const struct image_facts *find_image(void *images, UNUSED const char *namespace, UNUSED const cJSON *spec,
                                            const cJSON *container) {
    static struct image_facts facts;
    const cJSON *platforms = json_get(images, json_text(container, "image", "")), *platform;
    facts.platform_count = 0;
    cJSON_ArrayForEach (platform, platforms)
        if (facts.platform_count < IMAGE_MAX_PLATFORMS)
            facts.platforms[facts.platform_count++] =
                (struct image_platform){json_text(platform, "architecture", "amd64"), json_get(platform, "entrypoint"),
                                        json_get(platform, "cmd"), json_text(platform, "preload", NULL)};
    facts.missing = facts.platform_count ? NULL : "there is no such image";
    return cJSON_IsNull(platforms) ? NULL : &facts;
}

static size_t inject_once(cJSON *object, const struct plan_inputs *inputs) {
    struct subject subject;
    struct error err;
    AUTO(plan_release) struct plan plan = {0};
    AUTO(patch_release) struct patch patch = {.document = object};
    bool is_injected = subject_from_object(&subject, object, "a") && plan_make(&subject, inputs, &plan) &&
                       inject_plan(&subject, &plan, inputs->settings, &patch, &err);
    return is_injected && plan.needs_sidecar ? patch.operations.length : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct plan_inputs fixed;
    struct error err;
    if (!fixed.policy) {
        fixed.policy = policy_parse(policy_text, strlen(policy_text), &err);
        fixed.settings = settings_parse(settings_text, strlen(settings_text), DEFAULT_IMAGE, &err);
    }
    AUTO(release_json) cJSON *review = review_parse_json((const char *)data, size, &err);
    const struct image_source images = {find_image, json_get(review, "images")};
    struct plan_inputs inputs = fixed;
    inputs.images = images.context ? &images : NULL;
    AUTO(ledger_release) struct ledger ledger = {0};
    const struct reviewer reviewer = {
        .policy = inputs.policy, .settings = inputs.settings, .ledger = &ledger, .images = inputs.images};
    for (int phase = 0; phase < REVIEW_PHASE_COUNT; phase++) {
        AUTO(review_result_release) struct review_result result = {0};
        if (!review_answer(&reviewer, phase, size % 2, (const char *)data, size, &result, &err))
            return 0;
        if (result.is_waiting && (phase == REVIEW_VALIDATE || ledger.versions.count))
            abort();
        if (result.is_waiting)
            return 0;
        AUTO(release_json) cJSON *reply = json_parse(result.reply.data, result.reply.length, &err);
        if (!reply || (phase == REVIEW_MUTATE && result.outcome == OUTCOME_DENIED))
            abort();
    }
    cJSON *object = json_at(review, "request", "object");
    size_t first_patch = inject_once(object, &inputs);
    if (first_patch && inject_once(object, &inputs))
        abort();
    return 0;
}
