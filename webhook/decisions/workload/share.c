#include "webhook/decisions/workload/share.h"

#include <sys/param.h>

#include "webhook/decisions/workload/containers.h"
#include "webhook/decisions/workload/quantity.h"

int64_t amount_in(const cJSON *amounts, const char *resource) {
    const cJSON *amount = json_get(amounts, resource);
    return amount ? quantity_of(amount) : UNDECLARED;
}

struct share share_as_written(const cJSON *holder, const char *resource) {
    const cJSON *resources = json_get(holder, "resources");
    return (struct share){amount_in(json_get(resources, "requests"), resource),
                          amount_in(json_get(resources, "limits"), resource)};
}

struct share share_or(struct share share, struct share fallback) {
    return (struct share){share.request == UNDECLARED ? fallback.request : share.request,
                          share.limit == UNDECLARED ? fallback.limit : share.limit};
}

struct share share_of_container(const cJSON *container, const char *resource, struct share defaults) {
    struct share share = share_as_written(container, resource);
    if (share.request == UNDECLARED)
        share.request = share.limit;
    return share_or(share, defaults);
}

static int64_t amount_sum(int64_t one, int64_t other) {
    if (one == UNDECLARED || other == UNDECLARED)
        return MAX(one, other);
    int64_t sum;
    return __builtin_add_overflow(one, other, &sum) ? INT64_MAX : sum;
}

struct share share_sum(struct share one, struct share other) {
    return (struct share){amount_sum(one.request, other.request), amount_sum(one.limit, other.limit)};
}

static struct share share_larger(struct share one, struct share other) {
    return (struct share){MAX(one.request, other.request), MAX(one.limit, other.limit)};
}

struct share share_of_containers(const cJSON *spec, const char *resource, struct share defaults,
                                 const struct newcomer *newcomer) {
    struct share running = NO_SHARE, peak = NO_SHARE;
    const cJSON *init_containers = json_get(spec, "initContainers"), *containers = json_get(spec, "containers"),
                *container;
    const cJSON *ours = find_sidecar(spec, NULL);
    int position = 0;
    cJSON_ArrayForEach (container, init_containers) {
        if (newcomer && newcomer->position == position++) {
            running = share_sum(running, newcomer->share);
            newcomer = NULL;
        }
        if (container == ours)
            continue;
        struct share with_it = share_sum(running, share_of_container(container, resource, defaults));
        peak = share_larger(peak, with_it);
        if (is_native_sidecar(container))
            running = with_it;
    }
    if (newcomer)
        running = share_sum(running, newcomer->share);
    cJSON_ArrayForEach (container, containers)
        running = share_sum(running, share_of_container(container, resource, defaults));
    return share_larger(peak, running);
}
