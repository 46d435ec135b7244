#include "webhook/decisions/inject/limit_ranges.h"

#include <sys/param.h>

#include "webhook/decisions/text/words.h"

static void lower_to(int64_t *bound, int64_t value) {
    if (value > 0 && (!*bound || value < *bound))
        *bound = value;
}

static void tighten(struct range *range, const cJSON *item, const char *resource) {
    int64_t least = amount_in(json_get(item, "min"), resource);
    range->least = MAX(range->least, least);
    lower_to(&range->most, amount_in(json_get(item, "max"), resource));
    lower_to(&range->ratio, amount_in(json_get(item, "maxLimitRequestRatio"), resource));
}

static int64_t first_amount(const cJSON *item, const char *const *keys, const char *resource) {
    int64_t amount = UNDECLARED;
    for (; *keys && amount == UNDECLARED; keys++)
        amount = amount_in(json_get(item, *keys), resource);
    return amount;
}

/* A bound stands in for a default that is missing. Any of several LimitRanges may be the one that is applied. */
static void raise_defaults(struct share *defaults, const cJSON *item, const char *resource) {
    int64_t limit = first_amount(item, WORDS("default", "max"), resource);
    int64_t request = first_amount(item, WORDS("defaultRequest", "default", "max", "min"), resource);
    *defaults = (struct share){MAX(defaults->request, request), MAX(defaults->limit, limit)};
}

struct bounds limit_ranges_bounds(const cJSON *limit_ranges, const char *resource) {
    struct bounds bounds = {.defaults = NO_SHARE};
    const cJSON *limit_range, *item;
    cJSON_ArrayForEach (limit_range, limit_ranges) {
        const cJSON *items = json_at(limit_range, "spec", "limits");
        cJSON_ArrayForEach (item, items) {
            const char *type = json_text(item, "type", "");
            if (text_is(type, "Pod")) {
                tighten(&bounds.pod, item, resource);
            } else if (text_is(type, "Container")) {
                tighten(&bounds.container, item, resource);
                raise_defaults(&bounds.defaults, item, resource);
            }
        }
    }
    return bounds;
}

/* The first name in `item` that comes after `previous`, if it comes before `best`; else `best`. */
static const char *next_in_item(const cJSON *item, const char *previous, const char *best) {
    const cJSON *amounts, *amount;
    cJSON_ArrayForEach (amounts, item)
        cJSON_ArrayForEach (amount, amounts)
            if (amount->string && strcmp(amount->string, previous) > 0 && (!best || strcmp(amount->string, best) < 0))
                best = amount->string;
    return best;
}

const char *limit_ranges_next_resource(const cJSON *limit_ranges, const char *previous) {
    const char *next = NULL;
    const cJSON *limit_range, *item;
    cJSON_ArrayForEach (limit_range, limit_ranges) {
        const cJSON *items = json_at(limit_range, "spec", "limits");
        cJSON_ArrayForEach (item, items)
            next = next_in_item(item, previous, next);
    }
    return next;
}

const char *range_broken_by(const struct range *range, struct share share) {
    bool has_limit = share.limit != UNDECLARED;
    if (range->least && (share.request < range->least || (has_limit && share.limit < range->least)))
        return "under its LimitRange's minimum";
    if (range->most && (!has_limit || MAX(share.request, share.limit) > range->most))
        return "over its LimitRange's maximum";
    bool has_ratio = share.request > 0 && share.limit > 0;
    if (range->ratio && (!has_ratio || (long double)share.limit * 1000 > (long double)share.request * range->ratio))
        return "over its LimitRange's maxLimitRequestRatio";
    return NULL;
}
