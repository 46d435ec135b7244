#include "webhook/decisions/inject/sizing.h"

#include <inttypes.h>
#include <sys/param.h>

#include "webhook/decisions/inject/sidecar_fit.h"

#define MEBIBYTE (INT64_C(1000) << 20)

/* What a pod declares of CPU and memory. */
struct survey {
    bool has_any, is_guaranteed, lacks_cpu_limit, is_pod_level;
};

static void survey_one(struct survey *survey, const cJSON *holder, enum resource resource, struct share defaults) {
    struct share share = share_of_container(holder, resource_names[resource], defaults);
    survey->has_any |= share.request > 0 || share.limit > 0;
    survey->is_guaranteed &= share.limit > 0 && share.request == share.limit;
    survey->lacks_cpu_limit |= resource == RESOURCE_CPU && share.limit == UNDECLARED;
}

/* `left_out` is an init container, or NULL. */
static struct survey survey_pod(const cJSON *spec, const cJSON *limit_ranges, const cJSON *left_out) {
    struct survey survey = {.is_guaranteed = true, .is_pod_level = true};
    for (enum resource resource = 0; json_get(spec, "resources") && resource < RESOURCE_COUNT; resource++)
        survey_one(&survey, spec, resource, NO_SHARE);
    if (survey.has_any)
        return survey;
    survey = (struct survey){.is_guaranteed = true};
    const cJSON *containers = json_get(spec, "containers"), *init_containers = json_get(spec, "initContainers"),
                *container;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct share defaults = limit_ranges_bounds(limit_ranges, resource_names[resource]).defaults;
        cJSON_ArrayForEach (container, containers)
            survey_one(&survey, container, resource, defaults);
        cJSON_ArrayForEach (container, init_containers)
            if (container != left_out)
                survey_one(&survey, container, resource, defaults);
    }
    return survey;
}

static enum qos_class qos_class_of(struct survey survey) {
    if (!survey.has_any)
        return QOS_BEST_EFFORT;
    return survey.is_guaranteed ? QOS_GUARANTEED : QOS_BURSTABLE;
}

bool sizing_kept_qos_class(const struct sizing *sizing, const cJSON *spec) {
    return sizing->keeps_existing || qos_class_of(survey_pod(spec, sizing->limit_ranges, NULL)) == sizing->qos_class;
}

struct sizer {
    const struct sizing_inputs *inputs;
    struct survey survey;
    struct sizing *out;
};

/* The annotation's amount, or 0. */
static int64_t amount_asked(const struct sizing_inputs *inputs, enum resource resource) {
    return inputs->annotations->general[resource == RESOURCE_CPU ? ANNOTATION_SIDECAR_CPU : ANNOTATION_SIDECAR_MEMORY]
        .number;
}

static struct share usual_share(const struct sizer *sizer, enum resource resource, bool needs_limit) {
    const struct settings *settings = sizer->inputs->settings;
    int64_t asked = amount_asked(sizer->inputs, resource);
    int64_t roomy = MAX(settings->guaranteed.limits[resource], settings->guaranteed.requests[resource]);
    if (sizer->survey.is_guaranteed && !sizer->survey.is_pod_level)
        return (struct share){.request = asked ?: roomy, .limit = asked ?: roomy};
    int64_t request = asked ?: settings->resources.requests[resource], limit = settings->resources.limits[resource];
    if (resource == RESOURCE_MEMORY)
        return (struct share){request, asked ?: limit};
    if (!limit && !needs_limit)
        return (struct share){request, UNDECLARED};
    return (struct share){request, MAX(limit ?: roomy, request)};
}

static int64_t at_most(int64_t amount, int64_t bound) {
    return bound > 0 ? MIN(amount, bound) : amount;
}

static struct share within_range(struct share share, const struct range *range, const char *resource) {
    share.request = at_most(MAX(share.request, range->least), range->most);
    if (share.limit == UNDECLARED)
        return share;
    share.limit = at_most(MAX(share.limit, share.request), range->most);
    if (range->ratio >= 1000) {
        int64_t unit = text_is(resource, "cpu") ? 1 : MEBIBYTE;
        int64_t least_request = (int64_t)((long double)share.limit * 1000 / range->ratio);
        int64_t rounded_down = least_request / unit * unit;
        int64_t rounded_up = rounded_down + MIN(unit, share.limit - rounded_down);
        share.request = MAX(share.request, rounded_up);
    }
    return share;
}

static struct share share_beside_containers(const struct sizer *sizer, enum resource resource,
                                            const struct resource_rules *rules) {
    const struct bounds *bounds = &rules->bounds;
    /* A quota on limits.cpu may be why they all have one. */
    struct share share = usual_share(sizer, resource, !sizer->survey.lacks_cpu_limit);
    /* A pod with no limit meets a minimum, but the sidecar's would count as the pod's. */
    if (bounds->pod.least && share.limit != UNDECLARED &&
        share_of_containers(sizer->inputs->spec, rules->resource, bounds->defaults, NULL).limit == UNDECLARED)
        share.limit = MAX(share.limit, bounds->pod.least);
    struct range range = bounds->container;
    range.ratio = range.ratio ? at_most(range.ratio, bounds->pod.ratio) : bounds->pod.ratio;
    return within_range(share, &range, rules->resource); /* a sum of two that keep to a ratio keeps to it */
}

/* The sidecar shares the pod's budget. It declares only what a LimitRange would otherwise fill in or miss. */
static struct share share_under_pod_level(const struct sizer *sizer, enum resource resource,
                                          const struct resource_rules *rules) {
    const struct bounds *bounds = &rules->bounds;
    bool needs_limit = bounds->defaults.limit != UNDECLARED || bounds->container.ratio;
    if (!needs_limit && bounds->defaults.request == UNDECLARED)
        return NO_SHARE;
    /* In a manifest, a pod's missing request will be the sum of those that are written, or else its limit. */
    bool would_set_pod_request =
        rules->pod_level.request == UNDECLARED && rules->pod_level.limit != UNDECLARED &&
        share_of_containers(sizer->inputs->spec, rules->resource, NO_SHARE, NULL).request == UNDECLARED;
    if (would_set_pod_request)
        return NO_SHARE;
    int64_t limit =
        needs_limit ? at_most(usual_share(sizer, resource, true).limit, rules->pod_level.limit) : UNDECLARED;
    return within_range((struct share){0, limit}, &bounds->container, rules->resource);
}

/* A pod stays BestEffort under a LimitRange's defaults, or passes a quota, by declaring zeros. */
static struct share share_of_best_effort(const struct resource_rules *rules) {
    bool needs_request = rules->bounds.defaults.request != UNDECLARED || rules->rooms.requests.quota;
    bool needs_limit = rules->bounds.defaults.limit != UNDECLARED || rules->rooms.limits.quota;
    return (struct share){needs_request ? 0 : UNDECLARED, needs_limit ? 0 : UNDECLARED};
}

/* A LimitRange's default must not hand the sidecar a GPU. Its log may fill the default limit of storage. */
static struct share share_of_unused(const struct resource_rules *rules) {
    const struct bounds *bounds = &rules->bounds;
    if (bounds->defaults.request <= 0 && bounds->defaults.limit <= 0)
        return NO_SHARE;
    if (text_is(rules->resource, "ephemeral-storage"))
        return within_range((struct share){0, bounds->defaults.limit}, &bounds->container, rules->resource);
    return (struct share){bounds->container.least, bounds->container.least};
}

static struct share choose_share(const struct sizer *sizer, const struct resource_rules *rules) {
    bool is_cpu = text_is(rules->resource, "cpu");
    if (!is_cpu && !text_is(rules->resource, "memory"))
        return share_of_unused(rules);
    enum resource resource = is_cpu ? RESOURCE_CPU : RESOURCE_MEMORY;
    if (sizer->survey.is_pod_level)
        return share_under_pod_level(sizer, resource, rules);
    return sizer->survey.has_any ? share_beside_containers(sizer, resource, rules) : share_of_best_effort(rules);
}

static struct resource_rules rules_for(const struct sizer *sizer, const char *resource) {
    const struct sizing_inputs *inputs = sizer->inputs;
    return (struct resource_rules){resource, limit_ranges_bounds(inputs->limit_ranges, resource),
                                   quotas_room(inputs->quotas, inputs->spec, !sizer->survey.has_any, resource),
                                   share_as_written(inputs->spec, resource)};
}

/* CPU, memory, and then any others that a LimitRange names. Start from NULL. NULL at the end. */
static const char *next_resource(const struct sizing_inputs *inputs, const char *previous) {
    if (!previous || text_is(previous, "cpu"))
        return previous ? "memory" : "cpu";
    const char *name = text_is(previous, "memory") ? "" : previous;
    do
        name = limit_ranges_next_resource(inputs->limit_ranges, name);
    while (text_is(name, "cpu") || text_is(name, "memory"));
    return name;
}

static bool has_too_many_resources(const struct sizing_inputs *inputs) {
    int count = 0;
    for (const char *resource = NULL; count <= SIZING_MAX_RESOURCES && (resource = next_resource(inputs, resource));)
        count++;
    return count > SIZING_MAX_RESOURCES;
}

static bool share_fits(const struct sizer *sizer, const struct resource_rules *rules, struct share share) {
    const struct sizing_inputs *inputs = sizer->inputs;
    bool has_rules = inputs->limit_ranges || inputs->quotas;
    return !has_rules ||
           sidecar_fits(inputs->spec, rules, (struct newcomer){share, inputs->position}, sizer->out->obstacle);
}

/* A quota on CPU or memory makes each container declare it, unless the pod has a budget of its own. */
static bool declares_what_quotas_count(const struct sizer *sizer, const struct resource_rules *rules,
                                       struct share share) {
    if (sizer->survey.is_pod_level || !(text_is(rules->resource, "cpu") || text_is(rules->resource, "memory")))
        return true;
    share = share_or(share, rules->bounds.defaults);
    return (!rules->rooms.requests.quota || share.request != UNDECLARED) &&
           (!rules->rooms.limits.quota || share.limit != UNDECLARED);
}

/* It may not, if it was sized for another namespace, or before a later webhook added a container. */
static bool existing_fits(const struct sizer *sizer) {
    for (const char *resource = NULL; (resource = next_resource(sizer->inputs, resource));) {
        const struct resource_rules rules = rules_for(sizer, resource);
        struct share share = share_of_container(sizer->inputs->existing, resource, NO_SHARE);
        if (!declares_what_quotas_count(sizer, &rules, share) || !share_fits(sizer, &rules, share))
            return false;
    }
    return true;
}

static const char *size_resource(const struct sizer *sizer, const char *resource) {
    struct sizing *out = sizer->out;
    const struct resource_rules rules = rules_for(sizer, resource);
    struct share share = choose_share(sizer, &rules);
    if (!share_fits(sizer, &rules, share))
        return out->obstacle;
    if (share.request == UNDECLARED && share.limit == UNDECLARED)
        return NULL;
    out->resources[out->count].name = resource;
    out->resources[out->count++].share = share;
    if (!text_is(resource, "memory") || share.limit <= 0)
        return NULL;
    out->memory_bytes = share.limit / 1000;
    if (share.limit >= SIDECAR_MIN_MEMORY_MIB * MEBIBYTE)
        return NULL;
    if (share.limit == rules.pod_level.limit)
        return "under a LimitRange the sidecar needs a limit of 32Mi, and the pod's spec.resources allow less; raise "
               "the limit there";
    if (share.limit == rules.bounds.container.most)
        return "the namespace's LimitRange allows a container less than the 32Mi that the sidecar needs; raise its "
               "maximum";
    return NULL;
}

const char *sizing_choose(const struct sizing_inputs *inputs, struct sizing *out, struct remarks *warnings) {
    const struct sizer sizer = {inputs, survey_pod(inputs->spec, inputs->limit_ranges, inputs->existing), out};
    int64_t memory = amount_asked(inputs, RESOURCE_MEMORY) ?: inputs->settings->resources.limits[RESOURCE_MEMORY];
    out->count = 0;
    out->memory_bytes = memory / 1000;
    out->qos_class = qos_class_of(sizer.survey);
    out->limit_ranges = inputs->limit_ranges;
    bool is_asked = amount_asked(inputs, RESOURCE_CPU) || amount_asked(inputs, RESOURCE_MEMORY);
    if (is_asked && (sizer.survey.is_pod_level || !sizer.survey.has_any))
        remarks_add(warnings, "the sidecar requests no resources, because %s",
                    sizer.survey.is_pod_level ? "it shares the pod's spec.resources"
                                              : "a request would end the pod's BestEffort class");
    if (has_too_many_resources(inputs))
        return "the namespace's LimitRanges name more than the limit of 32 resources; take some out";
    out->keeps_existing = inputs->existing && existing_fits(&sizer);
    if (out->keeps_existing) {
        int64_t limit = share_as_written(inputs->existing, "memory").limit;
        out->memory_bytes = (limit > 0 ? limit : memory) / 1000;
        return NULL;
    }
    const char *obstacle = NULL;
    for (const char *resource = NULL; !obstacle && (resource = next_resource(inputs, resource));)
        obstacle = size_resource(&sizer, resource);
    return obstacle;
}

static void write_amount(struct json_writer *json, const char *resource, int64_t thousandths) {
    int64_t whole = thousandths / 1000 + (thousandths % 1000 != 0);
    char text[32];
    if (text_is(resource, "cpu") && thousandths % 1000 != 0)
        snprintf(text, sizeof text, "%" PRId64 "m", thousandths);
    else if (whole && whole % (1 << 20) == 0)
        snprintf(text, sizeof text, "%" PRId64 "Mi", whole >> 20);
    else
        snprintf(text, sizeof text, "%" PRId64, whole);
    json_write_text(json, resource, text);
}

static void write_amounts(struct json_writer *json, const struct sizing *sizing, bool are_limits) {
    bool has_begun = false;
    for (size_t i = 0; i < sizing->count; i++) {
        int64_t amount = are_limits ? sizing->resources[i].share.limit : sizing->resources[i].share.request;
        if (amount == UNDECLARED)
            continue;
        if (!has_begun)
            json_begin_object(json, are_limits ? "limits" : "requests");
        has_begun = true;
        write_amount(json, sizing->resources[i].name, amount);
    }
    if (has_begun)
        json_end_object(json);
}

void sizing_write_resources(struct json_writer *json, const char *key, const struct sizing *sizing) {
    json_begin_object(json, key);
    write_amounts(json, sizing, false);
    write_amounts(json, sizing, true);
    json_end_object(json);
}
