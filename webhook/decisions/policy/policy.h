/* policy.h: the policy file. docs/version-policy.md describes its keys. */
#pragma once

#include "common/json.h"
#include "webhook/decisions/policy/pattern.h"
#include "webhook/decisions/policy/term.h"
#include "webhook/decisions/text/file_reader.h"

enum {
    POLICY_MAX_RULES = 1000,
    POLICY_REASON_MAX_BYTES = 1000,
    POLICY_PATTERNS_MAX_BYTES = 16 << 20, /* all together, once compiled */
};

enum policy_mode { MODE_AUDIT, MODE_WARN, MODE_DENY };
enum version_source { SOURCE_ANNOTATION, SOURCE_TAG, SOURCE_LABEL, SOURCE_DIGEST, SOURCE_COUNT };
extern const char *const policy_mode_names[], *const version_source_names[];

/* A rule, with what it leaves out filled in from the top of the file. */
struct policy_rule {
    const cJSON *namespaces, *services; /* lists of globs; NULL matches all */
    struct term term;
    const char *reason; /* "" if it gives none */
    enum policy_mode mode;
    const char *service;
    enum version_source sources[SOURCE_COUNT];
    size_t source_count;
    unsigned allow; /* a mask of enum version_kind */
    const char *pattern_text;
    struct pattern *pattern; /* NULL if there is none */
    unsigned max_versions, max_services;
};

struct policy {
    struct policy_rule defaults, *rules;
    size_t rule_count;
    unsigned max_cluster_versions;
    const cJSON *controllers; /* globs of the users whose owner references count; NULL if it names none */
    cJSON *source;            /* holds the strings */
};

/* Empty text gives the defaults. Errors name the line. */
MUST_USE struct policy *policy_parse(const char *text, size_t length, struct error *err);
/* A NULL path gives the defaults, and needs no reader. */
MUST_USE struct policy *policy_load(const char *path, file_reader *read_file, struct error *err);
void policy_free(struct policy *policy);
void release_policy(struct policy **policy);

/* Whether one of a rule's lists takes `name`. */
bool policy_list_matches(const cJSON *globs, const char *name);
/* Whether some service of the namespace may be under `deny`. */
bool policy_may_deny(const struct policy *policy, const char *namespace, int64_t now);
/* The first rule that matches and has not ended by `now`, else the defaults. */
const struct policy_rule *policy_rule_for(const struct policy *policy, const char *namespace, const char *service,
                                          int64_t now);
