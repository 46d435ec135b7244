#include "webhook/decisions/inject/cluster_rules.h"

#include "webhook/decisions/text/words.h"

static const char *name_of(const cJSON *object) {
    return json_text(json_get(object, "metadata"), "name", "");
}

/* The metadata is most of an object's size, and says nothing that is needed. */
static cJSON *copy_essentials(const cJSON *object) {
    AUTO(release_json) cJSON *copy = cJSON_CreateObject();
    for (const char *const *key = WORDS("spec", "status", "handler"); *key; key++) {
        const cJSON *member = json_get(object, *key);
        if (!member)
            continue;
        cJSON *member_copy = cJSON_Duplicate(member, true);
        if (!cJSON_AddItemToObjectCS(copy, *key, member_copy)) {
            cJSON_Delete(member_copy);
            return NULL;
        }
    }
    return TAKE(copy);
}

static cJSON *objects_in(const struct table *table, const char *namespace) {
    uint32_t id = table_find(table, namespace, strlen(namespace));
    return id == TABLE_NONE ? NULL : *(cJSON **)table_value(table, id);
}

bool cluster_rules_add(struct cluster_rules *rules, enum rule_kind kind, const char *namespace, const cJSON *object) {
    struct table *table = &rules->by_namespace[kind];
    table->value_size = sizeof(cJSON *);
    uint32_t id = table_add(table, namespace, strlen(namespace), NULL);
    if (id == TABLE_NONE)
        return false;
    cJSON **objects = table_value(table, id);
    if (!*objects)
        *objects = cJSON_CreateObject();
    cJSON *copy = copy_essentials(object);
    if (cJSON_AddItemToObject(*objects, name_of(object), copy))
        return true;
    cJSON_Delete(copy);
    return false;
}

void cluster_rules_remove(struct cluster_rules *rules, enum rule_kind kind, const char *namespace,
                          const cJSON *object) {
    cJSON_DeleteItemFromObjectCaseSensitive(objects_in(&rules->by_namespace[kind], namespace), name_of(object));
}

const cJSON *cluster_rules_get(const struct cluster_rules *rules, enum rule_kind kind, const char *namespace) {
    return rules ? objects_in(&rules->by_namespace[kind], namespace) : NULL;
}

void cluster_rules_clear(struct cluster_rules *rules, enum rule_kind kind) {
    struct table *table = &rules->by_namespace[kind];
    for (uint32_t id = 0; id < table->count; id++)
        cJSON_Delete(*(cJSON **)table_value(table, id));
    table_release(table);
}

void cluster_rules_move(struct cluster_rules *rules, struct cluster_rules *newer, enum rule_kind kind) {
    cluster_rules_clear(rules, kind);
    rules->by_namespace[kind] = newer->by_namespace[kind];
    newer->by_namespace[kind] = (struct table){0};
}

void cluster_rules_release(struct cluster_rules *rules) {
    for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++)
        cluster_rules_clear(rules, kind);
}
