#include "webhook/decisions/admission/image_change.h"

#include "contract/annotations.h"
#include "webhook/decisions/image/reading.h"
#include "webhook/decisions/inject/launcher_hazards.h"
#include "webhook/decisions/workload/containers.h"
#include "webhook/decisions/workload/preload_list.h"
#include "webhook/decisions/workload/startup.h"

/* One container that has what another image gave it. */
struct change {
    const struct subject *pod;
    const cJSON *container;
    const char *name, *image;
    struct startup startup;
    struct remarks *warnings;
};

static const char *new_images(const struct subject *pod) {
    return subject_annotation(pod, annotation_key(ANNOTATION_NEW_IMAGES)) ?: "";
}

/* Whether the pod's annotation speaks for the image that the container has now. */
static bool read_news(const struct subject *pod, const cJSON *container, struct image_record *out) {
    if (image_record_read(new_images(pod), json_text(container, "name", ""), out) &&
        text_is(json_text(container, "image", ""), buffer_text(&out->image)))
        return true;
    image_record_release(out);
    return false;
}

static bool has_news(const struct subject *pod, const cJSON *container) {
    AUTO(image_record_release) struct image_record news = {0};
    return read_news(pod, container, &news);
}

/* Each of these returns NULL, or why the change cannot be followed. */

static const char *follow_words(const struct change *change, const struct image_facts *facts,
                                struct image_record *news) {
    const struct startup *startup = &change->startup;
    const char *problem = image_read_words(facts, change->pod->spec, startup->taken.parts, news);
    const char *first_own = container_word(change->container, startup->launcher_index + 1 + startup->taken.word_count);
    return problem ?: launcher_hazard_in_program(image_record_next_word(news, NULL) ?: first_own ?: "");
}

static const char *follow_preload(const struct change *change, const struct image_facts *facts, const char *unknown,
                                  struct image_record *news) {
    const char *libraries = json_text(find_variable(change->container, PRELOAD_VARIABLE, NULL), "value", "");
    const char *old = buffer_text(&change->startup.taken.preload), *new = "";
    bool is_hidden = !*libraries || startup_sets_preload(&change->startup, change->container);
    unknown = is_hidden ? NULL : unknown ?: image_read_preload(facts, change->pod->spec, &new);
    if (!unknown && text_is(new, old))
        return NULL;
    if (!find_variable(change->container, NEW_IMAGES_VARIABLE, NULL))
        return unknown ?: "its LD_PRELOAD differs, and the container has no launcher to set that";
    if (unknown)
        remarks_add(change->warnings, "%s: any LD_PRELOAD of the new image's is shadowed: %.250s", change->name,
                    unknown);
    AUTO(buffer_release) struct buffer written = {0};
    append_unexpandable(&written, old);
    preload_list_append_exchanged(&news->preload, libraries, buffer_text(&written), unknown ? "" : new);
    return NULL;
}

/* Appends the container's line, if it can be known. Returns false if a lookup is under way. */
static bool follow_container(const struct change *change, const struct image_source *images, struct buffer *lines) {
    const struct image_facts *facts = NULL;
    const char *unknown = "image lookup is off";
    if (image_certainty_of(change->container) == IMAGE_MAY_DIFFER) {
        unknown = image_why_uncertain(change->container);
    } else if (images) {
        facts = images->find(images->context, change->pod->namespace, change->pod->spec, change->container);
        if (!facts)
            return false;
        unknown = facts->platform_count ? NULL : facts->missing ?: "the registry lists no platform";
    }
    AUTO(image_record_release) struct image_record news = {0};
    buffer_append_text(&news.image, change->image);
    const char *problem = NULL;
    if (change->startup.taken.parts != PARTS_NONE)
        problem = unknown ?: follow_words(change, facts, &news);
    problem = problem ?: follow_preload(change, facts, unknown, &news);
    if (problem)
        remarks_add(change->warnings, "%s: cannot tell how the new image starts: %.280s", change->name, problem);
    else
        image_record_append(lines, change->name, &news);
    return true;
}

bool image_change_follow(const struct subject *pod, const struct subject *old, const struct image_source *images,
                         struct patch *patch, struct remarks *warnings) {
    AUTO(buffer_release) struct buffer lines = {0};
    bool is_decided = true;
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        const cJSON *list = json_get(pod->spec, *key), *container;
        cJSON_ArrayForEach (container, list) {
            struct change change = {pod, container, json_text(container, "name", ""), json_text(container, "image", ""),
                                    .warnings = warnings};
            AUTO(image_record_release) struct image_record earlier = {0};
            startup_read(pod->spec, container, &change.startup);
            /* Only the stored pod's lines are trusted to be podprof's. */
            if (change.startup.is_stale && read_news(old, container, &earlier))
                image_record_append(&lines, change.name, &earlier);
            else if (change.startup.is_stale)
                is_decided &= follow_container(&change, images, &lines);
            startup_release(&change.startup);
        }
    }
    const char *key = annotation_key(ANNOTATION_NEW_IMAGES);
    if (lines.length > NEW_IMAGES_MAX_BYTES)
        remarks_add(warnings, "the new images' commands are longer together than the limit of 64 KiB");
    else if (lines.length)
        patch_set_text(patch, "/metadata/annotations", key, patch_text(patch, &lines));
    else
        patch_remove(patch, "/metadata/annotations", key);
    return is_decided;
}

static bool is_refused(const struct subject *pod, const struct subject *old, const char *list, const cJSON *container) {
    AUTO(startup_release) struct startup startup = {0};
    startup_read(pod->spec, container, &startup);
    if (!startup.is_stale)
        return false;
    /* A controller's new pod is no copy: a later webhook has given its image another name, such as a mirror's. */
    if (!old)
        return !pod->controller;
    const cJSON *before = named_item(json_get(old->spec, list), json_text(container, "name", ""), NULL);
    bool has_changed = !text_is(json_text(before, "image", NULL), json_text(container, "image", ""));
    return (has_changed || has_news(old, container)) && !has_news(pod, container);
}

bool image_change_explain_refusal(const struct subject *pod, const struct subject *old, struct buffer *out) {
    if (!has_our_volumes(pod->spec))
        return false;
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        const cJSON *list = json_get(pod->spec, *key), *container;
        cJSON_ArrayForEach (container, list) {
            if (!is_refused(pod, old, *key, container))
                continue;
            buffer_printf(
                out,
                "denied by podprof: container %.63s has the entrypoint or LD_PRELOAD of its earlier image, and "
                "podprof cannot replace them with those of %.300s. Name an image that podprof can look up, by "
                "a digest or a fixed tag; or create the pod anew from its manifest.",
                json_text(container, "name", ""), json_text(container, "image", ""));
            return true;
        }
    }
    return false;
}
