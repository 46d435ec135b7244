#include "webhook/decisions/inject/sizing.h"

#include <inttypes.h>
#include <sys/param.h>

#include "webhook/decisions/workload/quantity.h"

/* What the containers declare, taken together. */
struct survey {
    bool has_any, is_guaranteed, lacks_cpu_limit;
    int64_t running_limits[RESOURCE_COUNT], running_requests[RESOURCE_COUNT], largest_request[RESOURCE_COUNT];
};

static int64_t sum_of(int64_t one, int64_t other) {
    int64_t sum;
    return __builtin_add_overflow(one, other, &sum) ? INT64_MAX : sum;
}

static void survey_one(struct survey *survey, const cJSON *resources, bool keeps_running) {
    const cJSON *requests = json_get(resources, "requests"), *limits = json_get(resources, "limits");
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        const cJSON *requested = json_get(requests, resource_names[resource]);
        int64_t limit = quantity_of(json_get(limits, resource_names[resource]));
        int64_t request = requested ? quantity_of(requested) : limit; /* as the API server fills it in */
        survey->has_any |= request || limit;
        survey->is_guaranteed &= limit && request == limit;
        survey->lacks_cpu_limit |= resource == RESOURCE_CPU && !json_get(limits, "cpu");
        survey->largest_request[resource] = MAX(survey->largest_request[resource], request);
        if (keeps_running) {
            survey->running_limits[resource] = sum_of(survey->running_limits[resource], limit);
            survey->running_requests[resource] = sum_of(survey->running_requests[resource], request);
        }
    }
}

static struct survey survey_containers(const cJSON *spec) {
    struct survey survey = {.is_guaranteed = true};
    const cJSON *containers = json_get(spec, "containers"), *init_containers = json_get(spec, "initContainers"),
                *container;
    cJSON_ArrayForEach (container, containers)
        survey_one(&survey, json_get(container, "resources"), true);
    cJSON_ArrayForEach (container, init_containers)
        survey_one(&survey, json_get(container, "resources"), json_get(container, "restartPolicy"));
    return survey;
}

static struct survey survey_pod_level(const cJSON *spec) {
    struct survey survey = {.is_guaranteed = true};
    survey_one(&survey, json_get(spec, "resources"), true);
    return survey;
}

enum qos_class sizing_qos_class(const cJSON *spec) {
    struct survey survey = survey_pod_level(spec);
    if (!survey.has_any)
        survey = survey_containers(spec);
    if (!survey.has_any)
        return QOS_BEST_EFFORT;
    return survey.is_guaranteed ? QOS_GUARANTEED : QOS_BURSTABLE;
}

/* 0 is no bound, for both. */
static void lower_to(int64_t *bound, int64_t value) {
    if (value && (!*bound || value < *bound))
        *bound = value;
}

void bounds_add_limit_range(struct container_bounds *bounds, const cJSON *limit_range) {
    const cJSON *items = json_at(limit_range, "spec", "limits"), *item;
    cJSON_ArrayForEach (item, items) {
        const char *type = json_text(item, "type", "");
        for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
            const char *name = resource_names[resource];
            int64_t ratio = quantity_of(json_at(item, "maxLimitRequestRatio", name));
            if (text_is(type, "Pod")) {
                lower_to(&bounds->pod_most[resource], quantity_of(json_at(item, "max", name)));
                lower_to(&bounds->pod_ratio[resource], ratio);
                lower_to(&bounds->ratio[resource], ratio); /* a sum of two that keep to it keeps to it */
            }
            if (!text_is(type, "Container"))
                continue;
            int64_t least = quantity_of(json_at(item, "min", name));
            bounds->least[resource] = MAX(bounds->least[resource], least);
            lower_to(&bounds->most[resource], quantity_of(json_at(item, "max", name)));
            lower_to(&bounds->ratio[resource], ratio);
        }
    }
}

/* The sidecar's share of one resource, in thousandths. A limit of 0 is none. */
struct share {
    int64_t request, limit;
};

/* `asked` is the annotation's amount, or 0. */
static struct share share_for(const struct survey *survey, const struct settings *settings, enum resource resource,
                              int64_t asked) {
    int64_t roomy = MAX(settings->guaranteed.limits[resource], settings->guaranteed.requests[resource]);
    if (survey->is_guaranteed)
        return (struct share){.request = asked ?: roomy, .limit = asked ?: roomy};
    struct share share = {asked ?: settings->resources.requests[resource], settings->resources.limits[resource]};
    if (resource == RESOURCE_MEMORY)
        share.limit = asked ?: share.limit;
    else if (share.limit || !survey->lacks_cpu_limit) /* a quota on limits.cpu may be why they all have one */
        share.limit = MAX(share.limit ?: roomy, share.request);
    return share;
}

static void keep_within(const struct container_bounds *bounds, enum resource resource, struct share *share) {
    share->request = MAX(share->request, bounds->least[resource]);
    if (share->limit) {
        share->limit = MAX(share->limit, share->request);
        lower_to(&share->limit, bounds->most[resource]);
    }
    lower_to(&share->request, bounds->most[resource]);
    if (bounds->ratio[resource] >= 1000 && share->limit) {
        int64_t unit = resource == RESOURCE_MEMORY ? INT64_C(1000) << 20 : 1; /* 1Mi or 1m */
        int64_t least_request = (int64_t)((long double)share->limit * 1000 / bounds->ratio[resource]);
        int64_t rounded_up = least_request / unit * unit + unit;
        share->request = MAX(share->request, MIN(rounded_up, share->limit));
    }
}

static const char *obstacle_in_pod_bounds(const struct container_bounds *bounds, const struct survey *survey,
                                          enum resource resource, struct share share) {
    int64_t most = bounds->pod_most[resource], ratio = bounds->pod_ratio[resource];
    if (most && survey->running_limits[resource] > most - share.limit)
        return "the sidecar would take the pod over its LimitRange's maximum; leave it room, or set "
               "podprof.dev/sidecar-cpu and sidecar-memory";
    /* Where an init container sets the pod's request, the sidecar adds to the pod's limit alone. */
    int64_t pod_request =
        MAX(sum_of(survey->running_requests[resource], share.request), survey->largest_request[resource]);
    int64_t pod_limit = sum_of(survey->running_limits[resource], share.limit);
    if (ratio && share.limit && (long double)pod_limit * 1000 > (long double)pod_request * ratio)
        return "the sidecar would take the pod over its LimitRange's maxLimitRequestRatio; raise the pod's requests";
    return NULL;
}

const char *sizing_choose(const cJSON *spec, const struct settings *settings, const struct annotations *annotations,
                          const struct container_bounds *bounds, struct sizing *out, struct remarks *warnings) {
    const int64_t asked[RESOURCE_COUNT] = {[RESOURCE_CPU] = annotations->general[ANNOTATION_SIDECAR_CPU].number,
                                           [RESOURCE_MEMORY] = annotations->general[ANNOTATION_SIDECAR_MEMORY].number};
    int64_t memory = asked[RESOURCE_MEMORY] ?: settings->resources.limits[RESOURCE_MEMORY];
    *out = (struct sizing){.memory_bytes = memory / 1000};
    struct survey survey = survey_containers(spec);
    bool is_pod_level = survey_pod_level(spec).has_any;
    if (is_pod_level || !survey.has_any) {
        if (asked[RESOURCE_CPU] || asked[RESOURCE_MEMORY])
            remarks_add(warnings, "the sidecar requests no resources, because %s",
                        is_pod_level ? "it shares the pod's spec.resources"
                                     : "a request would end the pod's BestEffort class");
        return NULL;
    }
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct share share = share_for(&survey, settings, resource, asked[resource]);
        if (bounds) {
            keep_within(bounds, resource, &share);
            const char *obstacle = obstacle_in_pod_bounds(bounds, &survey, resource, share);
            if (obstacle)
                return obstacle;
        }
        out->resources.requests[resource] = share.request;
        out->resources.limits[resource] = share.limit;
    }
    out->memory_bytes = out->resources.limits[RESOURCE_MEMORY] / 1000;
    if (bounds && bounds->most[RESOURCE_MEMORY] && out->memory_bytes < SIDECAR_MIN_MEMORY_MIB << 20)
        return "the namespace's LimitRange allows a container less than the 32Mi that the sidecar needs; raise its "
               "maximum";
    return NULL;
}

static void write_amount(struct json_writer *json, enum resource resource, int64_t thousandths) {
    int64_t whole = (thousandths + 999) / 1000;
    char text[32];
    if (resource == RESOURCE_CPU && thousandths % 1000 != 0)
        snprintf(text, sizeof text, "%" PRId64 "m", thousandths);
    else if (resource == RESOURCE_MEMORY && whole % (1 << 20) == 0)
        snprintf(text, sizeof text, "%" PRId64 "Mi", whole >> 20);
    else
        snprintf(text, sizeof text, "%" PRId64, whole);
    json_write_text(json, resource_names[resource], text);
}

static void write_amounts(struct json_writer *json, const char *key, const int64_t amounts[static RESOURCE_COUNT]) {
    json_begin_object(json, key);
    if (amounts[RESOURCE_CPU])
        write_amount(json, RESOURCE_CPU, amounts[RESOURCE_CPU]);
    write_amount(json, RESOURCE_MEMORY, amounts[RESOURCE_MEMORY]);
    json_end_object(json);
}

void sizing_write_resources(struct json_writer *json, const struct resources *resources) {
    json_begin_object(json, "resources");
    if (resources->requests[RESOURCE_MEMORY]) {
        write_amounts(json, "requests", resources->requests);
        write_amounts(json, "limits", resources->limits);
    }
    json_end_object(json);
}
