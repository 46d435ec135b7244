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
    return !survey.has_any ? QOS_BEST_EFFORT : survey.is_guaranteed ? QOS_GUARANTEED : QOS_BURSTABLE;
}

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

static void keep_within(const struct container_bounds *bounds, int resource, int64_t *request, int64_t *limit) {
    *request = MAX(*request, bounds->least[resource]);
    if (*limit)
        *limit = MAX(*limit, *request);
    lower_to(request, bounds->most[resource]);
    if (*limit)
        lower_to(limit, bounds->most[resource]);
    if (bounds->ratio[resource] >= 1000 && *limit) {
        int64_t unit = resource == RESOURCE_MEMORY ? INT64_C(1000) << 20 : 1;
        int64_t needed = (int64_t)((long double)*limit * 1000 / bounds->ratio[resource]) / unit * unit + unit;
        *request = MAX(*request, MIN(needed, *limit));
    }
}

/* Where an init container sets the pod's request, the sidecar adds to the pod's limit alone. */
static bool breaks_pod_ratio(const struct survey *survey, int resource, int64_t request, int64_t limit, int64_t ratio) {
    int64_t pod_request = MAX(sum_of(survey->running_requests[resource], request), survey->largest_request[resource]);
    return ratio && limit &&
           (long double)sum_of(survey->running_limits[resource], limit) * 1000 > (long double)pod_request * ratio;
}

const char *sizing_choose(const cJSON *spec, const struct settings *settings, const struct annotations *annotations,
                          const struct container_bounds *bounds, struct sizing *out, struct remarks *warnings) {
    const int64_t asked[RESOURCE_COUNT] = {annotations->general[ANNOTATION_SIDECAR_CPU].number,
                                           annotations->general[ANNOTATION_SIDECAR_MEMORY].number};
    *out =
        (struct sizing){.memory_bytes = (asked[RESOURCE_MEMORY] ?: settings->resources.limits[RESOURCE_MEMORY]) / 1000};
    struct survey survey = survey_containers(spec);
    bool is_pod_level = survey_pod_level(spec).has_any;
    if (is_pod_level || !survey.has_any) {
        if (asked[RESOURCE_CPU] || asked[RESOURCE_MEMORY])
            remarks_add(warnings, "the sidecar requests no resources, because %s",
                        is_pod_level ? "it shares the pod's spec.resources"
                                     : "a request would end the pod's BestEffort class");
        return NULL;
    }
    for (int resource = 0; resource < RESOURCE_COUNT; resource++) {
        int64_t roomy = MAX(settings->guaranteed.limits[resource], settings->guaranteed.requests[resource]);
        int64_t request = asked[resource] ?: settings->resources.requests[resource],
                limit = settings->resources.limits[resource];
        if (survey.is_guaranteed)
            request = limit = asked[resource] ?: roomy;
        else if (resource == RESOURCE_MEMORY)
            limit = asked[resource] ?: limit;
        else if (limit || !survey.lacks_cpu_limit) /* a quota on limits.cpu may be why they all have one */
            limit = MAX(limit ?: roomy, request);
        if (bounds)
            keep_within(bounds, resource, &request, &limit);
        if (bounds && bounds->pod_most[resource] &&
            survey.running_limits[resource] > bounds->pod_most[resource] - limit)
            return "the sidecar would take the pod over its LimitRange's maximum; leave it room, or set "
                   "podprof.dev/sidecar-cpu and sidecar-memory";
        if (bounds && breaks_pod_ratio(&survey, resource, request, limit, bounds->pod_ratio[resource]))
            return "the sidecar would take the pod over its LimitRange's maxLimitRequestRatio; raise the pod's "
                   "requests";
        out->resources.requests[resource] = request;
        out->resources.limits[resource] = limit;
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
