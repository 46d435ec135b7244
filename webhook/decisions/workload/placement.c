#include "webhook/decisions/workload/placement.h"

#include "common/yaml/yaml.h"
#include "webhook/decisions/text/words.h"

static bool is_label(const char *key, const char *label) {
    return text_is(key + (text_starts_with(key, "beta.") ? strlen("beta.") : 0), label);
}

static bool lists(const cJSON *values, const char *value) {
    const cJSON *item;
    cJSON_ArrayForEach (item, values)
        if (text_is(yaml_scalar_text(item), value))
            return true;
    return false;
}

static bool term_admits(const cJSON *term, const char *label, const char *value) {
    const cJSON *expressions = json_get(term, "matchExpressions"), *expression;
    cJSON_ArrayForEach (expression, expressions) {
        const char *operation = json_text(expression, "operator", "");
        if (!is_label(json_text(expression, "key", ""), label))
            continue;
        bool is_listed = lists(json_get(expression, "values"), value);
        if (text_is(operation, is_listed ? "NotIn" : "In"))
            return false;
    }
    return true;
}

bool may_run_on(const cJSON *spec, const char *label, const char *value) {
    const cJSON *selector = json_get(spec, "nodeSelector"), *item;
    cJSON_ArrayForEach (item, selector)
        if (item->string && is_label(item->string, label) && !text_is(yaml_scalar_text(item), value))
            return false;
    const cJSON *terms = json_at(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
                                 "nodeSelectorTerms");
    cJSON_ArrayForEach (item, terms)
        if (term_admits(item, label, value))
            return true;
    return !terms || !terms->child;
}
