#include "webhook/decisions/policy/policy.h"

#include <fnmatch.h>

#include "webhook/decisions/policy/service.h"
#include "webhook/decisions/text/remarks.h"
#include "webhook/decisions/text/schema.h"
#include "webhook/decisions/version/kind.h"

#define RULE_KEYS "mode", "service", "versionFrom", "allow", "pattern", "maxVersionsPerDay", "maxServicesPerDay"

const char *const policy_mode_names[] = {"audit", "warn", "deny", NULL};
const char *const version_source_names[] = {"annotation", "tag", "label", "digest", NULL};

static const struct policy_rule built_in = {
    .reason = "",
    .mode = MODE_WARN,
    .service = "{image}",
    .sources = {SOURCE_ANNOTATION, SOURCE_TAG, SOURCE_LABEL, SOURCE_DIGEST},
    .source_count = SOURCE_COUNT,
    .allow = VERSION_ALL_KINDS,
    .pattern_text = "",
    .max_versions = 25,
    .max_services = 250,
};

static bool check_filled_list(const cJSON *list, struct error *err) {
    if (!schema_list(list, err))
        return false;
    return !list || list->child ||
           schema_refuse(list, err, "%s is empty; list something or leave it out", list->string);
}

static bool read_sources(const cJSON *list, struct policy_rule *rule, struct error *err) {
    if (!list)
        return true;
    if (!check_filled_list(list, err))
        return false;
    rule->source_count = 0;
    unsigned seen = 0;
    for (const cJSON *item = list->child; item; item = item->next) {
        int source = 0;
        if (!schema_choice(item, version_source_names, &source, err))
            return false;
        if (seen & 1U << source)
            return schema_refuse(item, err, "versionFrom names %s twice", version_source_names[source]);
        seen |= 1U << source;
        rule->sources[rule->source_count++] = source;
    }
    return true;
}

static bool read_allow(const cJSON *list, struct policy_rule *rule, struct error *err) {
    if (!list)
        return true;
    if (!check_filled_list(list, err))
        return false;
    rule->allow = 0;
    for (const cJSON *item = list->child; item; item = item->next) {
        int kind = 0;
        if (!schema_choice(item, version_kind_names, &kind, err))
            return false;
        rule->allow |= 1U << kind;
    }
    return true;
}

static bool read_pattern(const cJSON *node, struct policy_rule *rule, struct error *err) {
    if (!node)
        return true;
    if (!schema_text(node, &rule->pattern_text, err))
        return false;
    rule->pattern = NULL;
    if (!*rule->pattern_text)
        return true;
    rule->pattern = pattern_compile(rule->pattern_text, err);
    return rule->pattern || error_wrap(err, "line %d: pattern is not a usable regular expression", yaml_line(node));
}

static bool read_until(const cJSON *node, struct policy_rule *rule, struct error *err) {
    const char *text = yaml_scalar_text(node) ?: "";
    return !node || term_parse(text, &rule->term) ||
           schema_refuse(node, err, "until " QUOTED " is not a date; write the rule's last day as YYYY-MM-DD", text);
}

static bool read_reason(const cJSON *node, struct policy_rule *rule, struct error *err) {
    if (!schema_text(node, &rule->reason, err))
        return false;
    return strlen(rule->reason) <= POLICY_REASON_MAX_BYTES ||
           schema_refuse(node, err, "reason is longer than the limit of %d bytes", POLICY_REASON_MAX_BYTES);
}

static bool read_rule(const cJSON *node, struct policy_rule *rule, struct error *err) {
    int mode = rule->mode;
    const cJSON *service = schema_member(node, "service");
    rule->namespaces = schema_member(node, "namespaces");
    rule->services = schema_member(node, "services");
    if (!schema_choice(schema_member(node, "mode"), policy_mode_names, &mode, err) ||
        !schema_text(service, &rule->service, err))
        return false;
    rule->mode = mode;
    if (service && !service_check_template(rule->service, err))
        return error_wrap(err, "line %d", yaml_line(service));
    return check_filled_list(rule->namespaces, err) && check_filled_list(rule->services, err) &&
           read_until(schema_member(node, "until"), rule, err) &&
           read_reason(schema_member(node, "reason"), rule, err) &&
           read_sources(schema_member(node, "versionFrom"), rule, err) &&
           read_allow(schema_member(node, "allow"), rule, err) &&
           schema_count(schema_member(node, "maxVersionsPerDay"), &rule->max_versions, err) &&
           schema_count(schema_member(node, "maxServicesPerDay"), &rule->max_services, err) &&
           read_pattern(schema_member(node, "pattern"), rule, err);
}

static bool read_policy(struct policy *policy, struct error *err) {
    const cJSON *top = policy->source, *rules = schema_member(top, "rules");
    policy->controllers = schema_member(top, "controllers");
    if (!schema_mapping(top, "the policy", WORDS(RULE_KEYS, "maxClusterVersionsPerDay", "controllers", "rules"), err) ||
        !schema_list(policy->controllers, err) || !read_rule(top, &policy->defaults, err) ||
        !schema_count(schema_member(top, "maxClusterVersionsPerDay"), &policy->max_cluster_versions, err))
        return false;
    if (!rules)
        return true;
    size_t count = (size_t)cJSON_GetArraySize(rules);
    if (!cJSON_IsArray(rules) || count > POLICY_MAX_RULES)
        return schema_refuse(rules, err, "rules must be a list of at most %d", POLICY_MAX_RULES);
    policy->rules = calloc(count + 1, sizeof *policy->rules);
    if (!policy->rules)
        return error_no_memory(err);
    size_t patterns_bytes = 0;
    for (const cJSON *node = rules->child; node; node = node->next) {
        struct policy_rule *rule = &policy->rules[policy->rule_count++];
        *rule = policy->defaults;
        if (!schema_mapping(node, "a rule", WORDS("namespaces", "services", "until", "reason", RULE_KEYS), err) ||
            !read_rule(node, rule, err))
            return false;
        if (rule->pattern && rule->pattern != policy->defaults.pattern)
            patterns_bytes += pattern_bytes(rule->pattern);
        if (patterns_bytes > POLICY_PATTERNS_MAX_BYTES)
            return schema_refuse(node, err,
                                 "the patterns up to here take more than the limit of %d MiB; repeat less in them",
                                 POLICY_PATTERNS_MAX_BYTES >> 20);
    }
    return true;
}

struct policy *policy_parse(const char *text, size_t length, struct error *err) {
    AUTO(release_policy) struct policy *policy = calloc(1, sizeof *policy);
    if (!policy) {
        error_no_memory(err);
        return NULL;
    }
    *policy = (struct policy){.defaults = built_in, .source = yaml_parse(text, length, err)};
    return policy->source && read_policy(policy, err) ? TAKE(policy) : NULL;
}

struct policy *policy_load(const char *path, file_reader *read_file, struct error *err) {
    AUTO(buffer_release) struct buffer text = {0};
    if (path && !read_file(path, CONFIGURATION_MAX_BYTES, &text, err))
        return NULL;
    struct policy *policy = policy_parse(buffer_text(&text), text.length, err);
    if (!policy && path)
        error_wrap(err, "%s", path);
    return policy;
}

void policy_free(struct policy *policy) {
    if (!policy)
        return;
    for (size_t i = 0; i < policy->rule_count; i++)
        if (policy->rules[i].pattern != policy->defaults.pattern)
            pattern_free(policy->rules[i].pattern);
    pattern_free(policy->defaults.pattern);
    free(policy->rules);
    cJSON_Delete(policy->source);
    free(policy);
}

void release_policy(struct policy **policy) {
    policy_free(*policy);
}

bool policy_list_matches(const cJSON *globs, const char *name) {
    for (const cJSON *glob = globs ? globs->child : NULL; glob; glob = glob->next)
        if (fnmatch(yaml_scalar_text(glob), name, 0) == 0)
            return true;
    return !globs;
}

bool policy_may_deny(const struct policy *policy, const char *namespace, int64_t now) {
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        bool applies =
            term_state_at(&rule->term, now) != TERM_ENDED && policy_list_matches(rule->namespaces, namespace);
        if (applies && (rule->mode == MODE_DENY || !rule->services))
            return rule->mode == MODE_DENY;
    }
    return policy->defaults.mode == MODE_DENY;
}

const struct policy_rule *policy_rule_for(const struct policy *policy, const char *namespace, const char *service,
                                          int64_t now) {
    for (size_t i = 0; i < policy->rule_count; i++)
        if (term_state_at(&policy->rules[i].term, now) != TERM_ENDED &&
            policy_list_matches(policy->rules[i].namespaces, namespace) &&
            policy_list_matches(policy->rules[i].services, service))
            return &policy->rules[i];
    return &policy->defaults;
}
