#include "webhook/decisions/admission/catch_up_scope.h"

#include "common/json_writer.h"
#include "webhook/decisions/workload/subject.h"

#define MENTION_CONDITION "mentions-podprof" /* as in the chart */

/* NULL if injection is switched off. */
static const cJSON *rule_for_pods(const cJSON *entry) {
    const cJSON *rules = json_get(entry, "rules"), *rule;
    cJSON_ArrayForEach (rule, rules)
        if (text_is(cJSON_GetStringValue(cJSON_GetArrayItem(json_get(rule, "resources"), 0)), "pods"))
            return rule;
    return NULL;
}

static void write_namespace_selector(struct json_writer *json, const cJSON *entry, const char *namespaces) {
    const cJSON *expressions = json_at(entry, "namespaceSelector", "matchExpressions"), *expression;
    json_begin_object(json, "namespaceSelector");
    json_begin_array(json, "matchExpressions");
    cJSON_ArrayForEach (expression, expressions)
        json_write_tree(json, NULL, expression);
    json_begin_object(json, NULL);
    json_write_text(json, "key", "kubernetes.io/metadata.name");
    json_write_text(json, "operator", "In");
    json_write_json(json, "values", namespaces);
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}

static void write_conditions(struct json_writer *json, const cJSON *entry) {
    const cJSON *conditions = json_get(entry, "matchConditions"), *condition;
    json_begin_array(json, "matchConditions");
    json_begin_object(json, NULL);
    json_write_text(json, "name", "has-an-owner");
    json_write_text(json, "expression", "has(object.metadata.ownerReferences)");
    json_end_object(json);
    cJSON_ArrayForEach (condition, conditions)
        if (!text_is(json_text(condition, "name", NULL), MENTION_CONDITION))
            json_write_tree(json, NULL, condition);
    json_end_array(json);
}

static void write_entry(struct json_writer *json, const cJSON *entry, const char *namespaces) {
    const cJSON *member;
    json_begin_object(json, NULL);
    cJSON_ArrayForEach (member, entry)
        if (words_find(WORDS("rules", "namespaceSelector", "matchConditions"), span_of(member->string ?: "")) < 0)
            json_write_tree(json, member->string, member);
    json_begin_array(json, "rules");
    json_write_tree(json, NULL, rule_for_pods(entry));
    json_end_array(json);
    write_namespace_selector(json, entry, namespaces);
    write_conditions(json, entry);
    json_end_object(json);
}

void catch_up_scope_append_patch(struct buffer *out, const cJSON *configuration, const char *namespaces) {
    const cJSON *entries = json_get(configuration, "webhooks"), *entry;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "webhooks");
    cJSON_ArrayForEach (entry, entries)
        if (named_item(json_get(entry, "matchConditions"), MENTION_CONDITION, NULL) && rule_for_pods(entry))
            write_entry(&json, entry, namespaces);
    json_end_array(&json);
    json_end_object(&json);
}
