/* Both phases of a review under a strict policy. A reply must be JSON, and a patched object must need no second patch.
 */
#include <stdint.h>

#include "webhook/decisions/admission/review.h"
#include "webhook/decisions/inject/inject.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char policy_text[] = "{mode: deny, maxVersionsPerDay: 2, rules: [{namespaces: [a*], allow: [release], "
                                  "pattern: '^v', service: '{workload}-{label:app}'}]}";
static const char settings_text[] = "{architectures: [amd64], imagePullSecrets: [a], config: {metricsPort: 80}}";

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
    static struct plan_inputs inputs;
    struct error err;
    if (!inputs.policy) {
        inputs.policy = policy_parse(policy_text, strlen(policy_text), &err);
        inputs.settings = settings_parse(settings_text, strlen(settings_text), DEFAULT_IMAGE, &err);
    }
    AUTO(ledger_release) struct ledger ledger = {0};
    const struct reviewer reviewer = {.policy = inputs.policy, .settings = inputs.settings, .ledger = &ledger};
    for (int phase = 0; phase < REVIEW_PHASE_COUNT; phase++) {
        AUTO(review_result_release) struct review_result result = {0};
        if (!review_answer(&reviewer, phase, size % 2, (const char *)data, size, &result, &err))
            return 0;
        AUTO(release_json) cJSON *reply = json_parse(result.reply.data, result.reply.length, &err);
        if (!reply || (phase == REVIEW_MUTATE && result.outcome == OUTCOME_DENIED))
            abort();
    }
    AUTO(release_json) cJSON *review = review_parse_json((const char *)data, size, &err);
    cJSON *object = json_at(review, "request", "object");
    size_t first_patch = inject_once(object, &inputs);
    if (first_patch && inject_once(object, &inputs))
        abort();
    return 0;
}
