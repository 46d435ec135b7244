#include "webhook/decisions/offline/coverage.h"

#include <string.h>

const char *const coverage_keys[] = {"pods",          "optedIn",    "injected", "delivering",
                                     "notDelivering", "notRunning", "unknown",  "blocked"};

void fleet_coverage_add(struct fleet_coverage *coverage, const char *namespace, enum coverage_count count,
                        unsigned amount) {
    coverage->namespaces.value_size = sizeof(uint64_t[COVERAGE_COUNT]);
    uint32_t id = table_add(&coverage->namespaces, namespace, strlen(namespace), NULL);
    coverage->failed |= id == TABLE_NONE;
    if (id != TABLE_NONE)
        ((uint64_t *)table_value(&coverage->namespaces, id))[count] += amount;
}

static int compare_names(const void *left, const void *right, void *namespaces) {
    return strcmp(table_key(namespaces, *(const uint32_t *)left, NULL),
                  table_key(namespaces, *(const uint32_t *)right, NULL));
}

static bool write_namespace(const char *name, const uint64_t *counts, cJSON *list) {
    char message[96];
    snprintf(message, sizeof message, "%.0f of %.0f opted-in pods deliver", (double)counts[COVERAGE_DELIVERING],
             (double)(counts[COVERAGE_OPTED_IN] + counts[COVERAGE_BLOCKED]));
    cJSON *item = cJSON_CreateObject();
    bool is_whole = cJSON_AddItemToArray(list, item) && cJSON_AddStringToObject(item, "namespace", name) &&
                    cJSON_AddStringToObject(item, "name", name) && cJSON_AddStringToObject(item, "message", message);
    for (int count = 0; is_whole && count < COVERAGE_COUNT; count++)
        is_whole = cJSON_AddNumberToObject(item, coverage_keys[count], (double)counts[count]);
    return is_whole;
}

bool fleet_coverage_write(const struct fleet_coverage *coverage, cJSON *list) {
    const struct table *namespaces = &coverage->namespaces;
    AUTO(release_memory) uint32_t *order = calloc(namespaces->count + 1, sizeof *order);
    if (!order || !list || coverage->failed)
        return false;
    for (uint32_t id = 0; id < namespaces->count; id++)
        order[id] = id;
    qsort_r(order, namespaces->count, sizeof *order, compare_names, (void *)namespaces);
    for (uint32_t i = 0; i < namespaces->count; i++)
        if (!write_namespace(table_key(namespaces, order[i], NULL), table_value(namespaces, order[i]), list))
            return false;
    return true;
}

void fleet_coverage_release(struct fleet_coverage *coverage) {
    table_release(&coverage->namespaces);
}
