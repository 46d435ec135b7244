/* cluster_rules.h: the objects of a cluster that decide whether a sidecar is admitted, and whether it can work. It
 * holds its own copy of what matters in each. */
#pragma once

#include "common/json.h"
#include "common/table.h"

enum rule_kind { RULE_LIMIT_RANGE, RULE_QUOTA, RULE_RUNTIME_CLASS, RULE_KIND_COUNT };

/* Start from {0}. A runtime class has the namespace "". */
struct cluster_rules {
    struct table by_namespace[RULE_KIND_COUNT];
};

/* False when out of memory. */
MUST_USE bool cluster_rules_add(struct cluster_rules *rules, enum rule_kind kind, const char *namespace,
                                const cJSON *object);
void cluster_rules_remove(struct cluster_rules *rules, enum rule_kind kind, const char *namespace, const cJSON *object);
/* A mapping from each object's name to the object, or NULL. `rules` may be NULL. */
const cJSON *cluster_rules_get(const struct cluster_rules *rules, enum rule_kind kind, const char *namespace);

void cluster_rules_clear(struct cluster_rules *rules, enum rule_kind kind);
/* Puts all of one kind from `newer` in place of those in `rules`. */
void cluster_rules_move(struct cluster_rules *rules, struct cluster_rules *newer, enum rule_kind kind);
void cluster_rules_release(struct cluster_rules *rules);
