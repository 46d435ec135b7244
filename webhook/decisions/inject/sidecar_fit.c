#include "webhook/decisions/inject/sidecar_fit.h"

#include <stdarg.h>
#include <stdio.h>

/* The pod's share of one resource, without the sidecar and with it. */
struct growth {
    struct share before, after;
};

/* Returns false. */
PRINTF_LIKE(2) static bool refuse(char *why, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(why, REMARK_MAX_BYTES, format, args);
    va_end(args);
    return false;
}

static bool fits_pod_level(const struct resource_rules *rules, struct growth containers, char *why) {
    int64_t budget = rules->pod_level.request != UNDECLARED ? rules->pod_level.request : rules->pod_level.limit;
    if (budget == UNDECLARED || containers.after.request <= budget || containers.before.request > budget)
        return true;
    return refuse(why,
                  "the LimitRange makes the sidecar request %s, and the pod's spec.resources have none to spare; "
                  "raise the request there",
                  rules->resource);
}

static bool fits_pod_range(const struct resource_rules *rules, struct growth pod, char *why) {
    const char *broken = range_broken_by(&rules->bounds.pod, pod.after);
    if (!broken || range_broken_by(&rules->bounds.pod, pod.before))
        return true;
    return refuse(why,
                  "the sidecar would take the pod %s for %.80s; leave it room, or set podprof.dev/sidecar-cpu and "
                  "sidecar-memory",
                  broken, rules->resource);
}

static bool fits_room(const struct quota_room *room, int64_t before, int64_t after) {
    return !room->quota || after <= 0 || after == before || after <= room->amount;
}

static bool fits_quotas(const cJSON *spec, const struct resource_rules *rules, struct growth pod, char *why) {
    int64_t amount = amount_in(json_get(spec, "overhead"), rules->resource);
    const struct share overhead = {amount, pod.after.limit > 0 ? amount : UNDECLARED};
    const struct share before = share_sum(pod.before, overhead), after = share_sum(pod.after, overhead);
    const struct quota_rooms *rooms = &rules->rooms;
    bool fits_requests = fits_room(&rooms->requests, before.request, after.request);
    if (fits_requests && fits_room(&rooms->limits, before.limit, after.limit))
        return true;
    return refuse(why, "ResourceQuota " QUOTED " has no room for the sidecar in %s.%.80s; raise it",
                  fits_requests ? rooms->limits.quota : rooms->requests.quota, fits_requests ? "limits" : "requests",
                  rules->resource);
}

bool sidecar_fits(const cJSON *spec, const struct resource_rules *rules, struct newcomer sidecar,
                  char why[static REMARK_MAX_BYTES]) {
    const struct share defaults = rules->bounds.defaults;
    sidecar.share = share_or(sidecar.share, defaults);
    const char *broken = range_broken_by(&rules->bounds.container, sidecar.share);
    if (broken)
        return refuse(why, "the sidecar would be %s for %.80s; loosen that, or give the LimitRange a default", broken,
                      rules->resource);
    const struct growth containers = {share_of_containers(spec, rules->resource, defaults, NULL),
                                      share_of_containers(spec, rules->resource, defaults, &sidecar)};
    const struct growth pod = {share_or(rules->pod_level, containers.before),
                               share_or(rules->pod_level, containers.after)};
    return fits_pod_level(rules, containers, why) && fits_pod_range(rules, pod, why) &&
           fits_quotas(spec, rules, pod, why);
}
