#include "webhook/decisions/inject/foreign_sidecars.h"

#include "common/yaml/node.h"
#include "contract/sidecar_settings.h"
#include "webhook/decisions/inject/obstacles.h"
#include "webhook/decisions/workload/containers.h"

enum { MAX_DECLARATIONS = 1000 };

static bool is_planned(const struct plan *plan, const struct declaration *declaration) {
    for (size_t i = 0; i < plan->count; i++) {
        const struct judgement *judgement = &plan->containers[i].judgement;
        if (text_is(judgement->service, declaration->service) && text_is(judgement->version, declaration->version))
            return true;
    }
    return false;
}

static bool add_declaration(struct plan *plan, struct judge *judge, const cJSON *sidecar,
                            const struct declaration *declaration) {
    if (is_planned(plan, declaration))
        return true;
    struct container_plan *added = plan_add_container(plan, sidecar);
    if (!added)
        return false;
    added->treatment = TREAT_OWN_AGENT;
    added->is_foreign_sidecar = true;
    judge_declaration(judge, sidecar, declaration, &added->judgement);
    if (declaration->is_hidden)
        judgement_add_finding(&added->judgement, FINDING_NO_VERSION, declaration->line,
                              "the " SIDECAR_CONFIG_VARIABLE
                              " of this hand-written sidecar cannot be read here; let podprof inject the sidecar");
    return true;
}

static bool add_configuration(struct plan *plan, struct judge *judge, const cJSON *sidecar, const cJSON *variable) {
    const char *text = json_text(variable, "value", "");
    int line = yaml_line(json_get(variable, "value") ?: variable ?: sidecar);
    size_t length = strlen(text);
    AUTO(release_json)
    cJSON *config = length <= VARIABLE_MAX_BYTES ? json_parse(text, length, &(struct error){0}) : NULL;
    const cJSON *entries = json_get(config, setting_key(SETTING_CONTAINERS)), *entry;
    if (!cJSON_IsArray(entries) || cJSON_GetArraySize(entries) > SIDECAR_MAX_CONTAINERS) {
        const struct declaration unreadable = {SIDECAR_CONFIG_VARIABLE, "", "?", .is_hidden = true, .line = line};
        return add_declaration(plan, judge, sidecar, &unreadable);
    }
    cJSON_ArrayForEach (entry, entries) {
        const char *name = json_text(entry, setting_key(SETTING_CONTAINER_NAME), "");
        const struct declaration declaration = {
            .origin = SIDECAR_CONFIG_VARIABLE,
            .line = line,
            .service = json_text(entry, setting_key(SETTING_CONTAINER_SERVICE), name),
            .version = json_text(entry, setting_key(SETTING_CONTAINER_VERSION), "")};
        if (!add_declaration(plan, judge, sidecar, &declaration))
            return false;
    }
    return true;
}

static bool add_if_foreign(struct plan *plan, struct judge *judge, const cJSON *container, bool is_ours) {
    const cJSON *variable = find_variable(container, SIDECAR_CONFIG_VARIABLE, NULL);
    bool is_sidecar = variable || is_ours;
    /* Injection overwrites the configuration of the sidecar that it knows. A pod's may be final already. */
    bool may_be_final = judge->subject->is_pod && variable;
    bool will_be_overwritten = is_ours && plan->needs_sidecar && !may_be_final;
    if (!is_sidecar || will_be_overwritten)
        return true;
    return add_configuration(plan, judge, container, variable);
}

static bool add_all(struct plan *plan, struct judge *judge) {
    size_t limit = plan->count + MAX_DECLARATIONS;
    const cJSON *spec = judge->subject->spec, *ours = find_sidecar(spec, NULL);
    for (const char *const *key = WORDS("initContainers", "containers"); *key; key++) {
        const cJSON *list = json_get(spec, *key), *container;
        cJSON_ArrayForEach (container, list)
            if (plan->count <= limit && !add_if_foreign(plan, judge, container, container == ours))
                return false;
    }
    return true;
}

bool plan_with_foreign_sidecars(const struct subject *subject, const struct plan_inputs *inputs, struct plan *plan) {
    if (!plan_make(subject, inputs, plan))
        return false;
    struct judge judge = {.policy = inputs->policy, .subject = subject, .now = inputs->now, .ledger = inputs->ledger};
    bool is_done = is_mirror_pod(subject) || add_all(plan, &judge);
    ledger_release(&judge.added);
    return is_done;
}
