#include "webhook/decisions/policy/ledger.h"

#include <string.h>

enum { PART_MAX_BYTES = 255 };

struct key {
    char bytes[3 * (PART_MAX_BYTES + 1)];
    size_t service_length, length;
};

static void make_key(struct key *key, const struct deployment *deployment) {
    const char *parts[] = {deployment->namespace, deployment->service, deployment->version};
    key->length = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t length = strnlen(parts[i], PART_MAX_BYTES);
        key->service_length = key->length;
        memcpy(key->bytes + key->length, parts[i], length);
        key->length += length;
        key->bytes[key->length++] = '\0';
    }
}

static const char *next_part(const char *part) {
    return part + strlen(part) + 1;
}

void ledger_record(struct ledger *ledger, const struct deployment *deployment, int64_t expiry) {
    if (strcmp(deployment->version, VERSION_OVER_BUDGET) == 0 ||
        (ledger->versions.count >= LEDGER_MAX_VERSIONS && !ledger_has(ledger, deployment)))
        return;
    ledger->versions.value_size = sizeof(int64_t);
    ledger->services.value_size = ledger->namespaces.value_size = sizeof(unsigned);
    struct key key;
    make_key(&key, deployment);
    bool added;
    uint32_t namespace = table_add(&ledger->namespaces, key.bytes, strlen(key.bytes), NULL);
    uint32_t service = table_add(&ledger->services, key.bytes, key.service_length, &added);
    if (namespace == TABLE_NONE || service == TABLE_NONE)
        return;
    *(unsigned *)table_value(&ledger->namespaces, namespace) += added;
    uint32_t id = table_add(&ledger->versions, key.bytes, key.length, &added);
    if (id == TABLE_NONE)
        return;
    *(unsigned *)table_value(&ledger->services, service) += added;
    int64_t *until = table_value(&ledger->versions, id);
    if (added || expiry > *until)
        *until = expiry;
    if (ledger->versions.count == 1 || *until < ledger->next_expiry)
        ledger->next_expiry = *until;
}

void ledger_expire(struct ledger *ledger, int64_t now) {
    if (!ledger->versions.count || now < ledger->next_expiry)
        return;
    struct ledger kept = {0};
    for (uint32_t id = 0; id < ledger->versions.count; id++) {
        const char *namespace = table_key(&ledger->versions, id, NULL), *service = next_part(namespace);
        int64_t expiry = *(const int64_t *)table_value(&ledger->versions, id);
        if (expiry > now)
            ledger_record(&kept, &(struct deployment){namespace, service, next_part(service)}, expiry);
    }
    ledger_release(ledger);
    *ledger = kept;
}

void ledger_release(struct ledger *ledger) {
    table_release(&ledger->versions);
    table_release(&ledger->services);
    table_release(&ledger->namespaces);
}

bool ledger_has(const struct ledger *ledger, const struct deployment *deployment) {
    struct key key;
    make_key(&key, deployment);
    return table_find(&ledger->versions, key.bytes, key.length) != TABLE_NONE;
}

unsigned ledger_count(const struct ledger *ledger, const struct deployment *deployment) {
    struct key key;
    make_key(&key, deployment);
    uint32_t id = table_find(&ledger->services, key.bytes, key.service_length);
    return id == TABLE_NONE ? 0 : *(const unsigned *)table_value(&ledger->services, id);
}

unsigned ledger_count_services(const struct ledger *ledger, const char *namespace) {
    uint32_t id = table_find(&ledger->namespaces, namespace, strnlen(namespace, PART_MAX_BYTES));
    return id == TABLE_NONE ? 0 : *(const unsigned *)table_value(&ledger->namespaces, id);
}

unsigned ledger_service(const struct ledger *ledger, uint32_t id, struct deployment *deployment) {
    deployment->namespace = table_key(&ledger->services, id, NULL);
    deployment->service = next_part(deployment->namespace);
    return *(const unsigned *)table_value(&ledger->services, id);
}
