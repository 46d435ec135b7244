#include "webhook/decisions/admission/sharing.h"

#include <ctype.h>

#include "common/yaml/yaml.h"
#include "contract/pod.h"

struct user {
    char workload[64];
    uint64_t program;
};

struct service_key {
    char bytes[64 + SERVICE_MAX_BYTES + 1];
    size_t length;
};

static struct service_key key_of(const struct subject *subject, const struct container_plan *container) {
    struct service_key key;
    key.length = (size_t)snprintf(key.bytes, sizeof key.bytes, "%.63s%c%s", subject->namespace, '\0',
                                  container->judgement.service);
    return key;
}

/* FNV-1a, with no regard to digits: shards and versions of one program differ by those. */
static uint64_t mix(uint64_t hash, struct span text) {
    for (size_t i = 0; i < text.length; i++)
        if (!isdigit((unsigned char)text.at[i]))
            hash = (hash ^ (unsigned char)text.at[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static struct user user_of(const struct subject *subject, const struct container_plan *container) {
    struct image_reference image;
    image_reference_parse(json_text(container->container, "image", ""), &image);
    struct user user = {.program = mix(UINT64_C(0xcbf29ce484222325), image.path)};
    snprintf(user.workload, sizeof user.workload, "%.*s", SPAN_ARGS(subject->identity.workload));
    for (const char *const *key = WORDS("command", "args"); *key; key++) {
        const cJSON *words = json_get(container->container, *key), *word;
        cJSON_ArrayForEach (word, words)
            if (!text_is(yaml_scalar_text(word), LAUNCHER_PROGRAM))
                user.program = mix(user.program, span_of(yaml_scalar_text(word) ?: ""));
    }
    return user;
}

/* A name that its author chose is meant. A pod's command may hold its image's words, so only templates compare. */
static bool takes_part(const struct subject *subject, const struct container_plan *container) {
    return !subject->is_pod && treatment_is_profiled(container->treatment) &&
           !text_is(container->judgement.service_source, "annotation") &&
           text_is(container->judgement.service, container->judgement.wanted_service);
}

void sharing_add_notices(const struct sharing *sharing, const struct subject *subject, struct plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        struct container_plan *container = &plan->containers[i];
        if (!takes_part(subject, container) || container->judgement.rule->mode == MODE_AUDIT)
            continue;
        struct service_key key = key_of(subject, container);
        uint32_t id = table_find(&sharing->first_users, key.bytes, key.length);
        if (id == TABLE_NONE)
            continue;
        const struct user *first = table_value(&sharing->first_users, id), own = user_of(subject, container);
        if (first->program != own.program && !text_is(first->workload, own.workload))
            remarks_add_at(&container->judgement.notices,
                           (struct remark_source){TOPIC_SHARED_SERVICE, image_line(container->container)},
                           "service " QUOTED " is also that of %s, which has another image or command, so their "
                           "profiles are mixed; give each its own podprof.dev/service",
                           container->judgement.service, first->workload);
    }
}

void sharing_record(struct sharing *sharing, const struct subject *subject, const struct plan *plan, int64_t now) {
    if (now - sharing->began >= LEDGER_DAY_SECONDS) {
        sharing_release(sharing);
        sharing->began = now;
    }
    /* Backwards, so that a workload is known by the first of its containers that has the service. */
    for (size_t i = plan->count; i-- > 0;) {
        const struct container_plan *container = &plan->containers[i];
        if (!takes_part(subject, container))
            continue;
        if (sharing->first_users.count >= SHARING_MAX_SERVICES)
            sharing_release(sharing);
        struct service_key key = key_of(subject, container);
        const struct user own = user_of(subject, container);
        bool is_new;
        sharing->first_users.value_size = sizeof own;
        uint32_t id = table_add(&sharing->first_users, key.bytes, key.length, &is_new);
        struct user *first = id == TABLE_NONE ? NULL : table_value(&sharing->first_users, id);
        if (first && (is_new || text_is(first->workload, own.workload)))
            *first = own;
    }
}

void sharing_release(struct sharing *sharing) {
    table_release(&sharing->first_users);
}
