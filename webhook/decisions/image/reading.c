#include "webhook/decisions/image/reading.h"

#include "common/json.h"
#include "webhook/decisions/inject/own_agent.h"
#include "webhook/decisions/version/image_reference.h"
#include "webhook/decisions/version/kind.h"
#include "webhook/decisions/workload/placement.h"

enum { TAG_SIZE = 129 };

/* In the spec, that would have the container judged as one that profiles itself, and perhaps refused. */
#define HAS_OWN_AGENT "it starts Google's own agent"
#define NO_PLATFORM "the image has no platform that the pod may run on"

static bool is_never_pulled(const cJSON *container) {
    return text_is(json_text(container, "imagePullPolicy", NULL), "Never");
}

/* A release of fewer than three numbers, such as 17 or 3.12-slim, moves on to each new patch. */
static bool is_fixed(const char *tag) {
    struct version_shape shape = version_classify(tag);
    if (shape.kinds != VERSION_RELEASE)
        return shape.kinds;
    return memchr(shape.release.at, '.', shape.release.length) != memrchr(shape.release.at, '.', shape.release.length);
}

enum image_certainty image_certainty_of(const cJSON *container) {
    struct image_reference image;
    if (!image_reference_parse(json_text(container, "image", ""), &image))
        return IMAGE_MAY_DIFFER;
    if (image.hex.length)
        return IMAGE_IS_PINNED;
    /* Such an image was built or loaded on the node, and a registry's namesake may be a stranger's. */
    if (is_never_pulled(container))
        return IMAGE_MAY_DIFFER;
    char tag[TAG_SIZE];
    *(char *)mempcpy(tag, image.tag.at, image.tag.length) = '\0';
    if (*tag && is_fixed(tag))
        return IMAGE_IS_PINNED;
    const char *default_policy = !*tag || text_is(tag, "latest") ? "Always" : "IfNotPresent";
    return text_is(json_text(container, "imagePullPolicy", default_policy), "Always") ? IMAGE_IS_PULLED
                                                                                      : IMAGE_MAY_DIFFER;
}

const char *image_why_uncertain(const cJSON *container) {
    if (is_never_pulled(container))
        return "with imagePullPolicy: Never, the node's image need not be the registry's";
    return "the node may have another image, as the tag is no fixed version and imagePullPolicy is not Always";
}

/* The platform after `previous` that the pod may land on, or the first if that is NULL. NULL at the end. */
static const struct image_platform *next_platform(const struct image_facts *facts, const cJSON *spec,
                                                  const struct image_platform *previous) {
    const struct image_platform *end = facts->platforms + facts->platform_count;
    for (const struct image_platform *each = previous ? previous + 1 : facts->platforms; each < end; each++)
        if (may_run_on(spec, ARCHITECTURE_LABEL, each->architecture))
            return each;
    return NULL;
}

static void add_words(struct image_record *record, const cJSON *list) {
    const cJSON *word;
    cJSON_ArrayForEach (word, list)
        image_record_add_word(record, cJSON_GetStringValue(word) ?: "");
}

static void read_platform(const struct image_platform *platform, enum image_parts parts, struct image_record *out) {
    const cJSON *first = platform->entrypoint ? platform->entrypoint->child : NULL;
    bool is_reset = first && !first->next && text_is(cJSON_GetStringValue(first), ""); /* ENTRYPOINT [""] */
    out->parts = parts;
    if (!is_reset)
        add_words(out, platform->entrypoint);
    if (parts == PARTS_ENTRYPOINT_AND_CMD)
        add_words(out, platform->cmd);
}

static bool starts_own_agent(const struct image_record *record) {
    for (const char *word = NULL; (word = image_record_next_word(record, word));)
        if (own_agent_is_named_in(word))
            return true;
    return false;
}

const char *image_read_words(const struct image_facts *facts, const cJSON *spec, enum image_parts parts,
                             struct image_record *out) {
    const struct image_platform *platform = next_platform(facts, spec, NULL);
    if (!platform)
        return NO_PLATFORM;
    read_platform(platform, parts, out);
    const char *problem = NULL;
    if (out->word_count > IMAGE_MAX_WORDS || out->words.length > IMAGE_WORDS_MAX_BYTES)
        problem = "it is longer than the limit of 256 words or 8 KiB";
    else if (!out->word_count && parts == PARTS_ENTRYPOINT_AND_CMD)
        problem = "the image has neither ENTRYPOINT nor CMD";
    else if (starts_own_agent(out))
        problem = HAS_OWN_AGENT;
    while (!problem && (platform = next_platform(facts, spec, platform))) {
        AUTO(image_record_release) struct image_record other = {0};
        read_platform(platform, parts, &other);
        if (!image_record_has_same_words(out, &other))
            problem = "it differs among the architectures that the pod may run on";
    }
    if (problem)
        image_record_drop_words(out);
    return problem;
}

static const char *preload_of(const struct image_platform *platform) {
    const char *libraries = platform && platform->preload ? platform->preload : "";
    return libraries + strspn(libraries, ": ");
}

const char *image_read_preload(const struct image_facts *facts, const cJSON *spec, const char **preload) {
    const struct image_platform *platform = next_platform(facts, spec, NULL);
    *preload = preload_of(platform);
    /* A node may still run one of the others: with 32 bits, or by emulation. */
    for (size_t i = 0; !platform && i < facts->platform_count; i++)
        if (*preload_of(&facts->platforms[i]))
            return NO_PLATFORM;
    while (platform && (platform = next_platform(facts, spec, platform)))
        if (!text_is(preload_of(platform), *preload))
            return "it differs among the architectures that the pod may run on";
    if (own_agent_is_named_in(*preload))
        return HAS_OWN_AGENT;
    return strlen(*preload) > IMAGE_PRELOAD_MAX_BYTES ? "it is longer than the limit of 4 KiB" : NULL;
}
