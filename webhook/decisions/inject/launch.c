#include "webhook/decisions/inject/launch.h"

#include "contract/pod.h"
#include "webhook/decisions/image/reading.h"
#include "webhook/decisions/inject/launcher_hazards.h"
#include "webhook/decisions/workload/containers.h"

struct decider {
    const struct launch_request *request;
    struct launch *launch;
    struct startup now;
    enum image_certainty certainty;
    const struct image_facts *facts; /* NULL if there are none */
    const char *missing;             /* then why not */
    bool is_left_to_pods;            /* a workload, whose pods may learn more */
};

static void find_facts(struct decider *decider) {
    const struct launch_request *request = decider->request;
    const struct subject *subject = request->subject;
    const struct image_source *images = request->images;
    if (!images && !request->has_lookup) {
        decider->missing = "image lookup is off";
        return;
    }
    const struct image_facts *facts =
        images ? images->find(images->context, subject->namespace, subject->spec, request->container) : NULL;
    if (facts && facts->platform_count) {
        decider->facts = facts;
    } else if (facts) {
        decider->missing = facts->missing ?: "the registry lists no platform";
    } else {
        decider->launch->awaits_image = images;
        decider->is_left_to_pods = !subject->is_pod;
    }
}

/* With no facts, as when another replica looked the image up a moment ago. */
static bool may_keep_what_was_taken(const struct decider *decider) {
    bool is_same_image = decider->certainty == IMAGE_IS_PINNED || !decider->request->images;
    return !decider->facts && !decider->now.is_stale && is_same_image;
}

/* Returns NULL, or why the words are not known. */
static const char *take_words(struct decider *decider, enum image_parts parts) {
    const struct launch_request *request = decider->request;
    struct launch *launch = decider->launch;
    if (decider->certainty == IMAGE_MAY_DIFFER)
        return image_why_uncertain(request->container);
    if (decider->facts)
        return image_read_words(decider->facts, request->subject->spec, parts, &launch->taken);
    if (may_keep_what_was_taken(decider) && decider->now.taken.parts == parts) {
        image_record_copy_words(&launch->taken, &decider->now.taken);
        return NULL;
    }
    launch->needs_entrypoint = true;
    return decider->missing;
}

static const char *first_word(const struct decider *decider) {
    const struct startup *now = &decider->now;
    int first_own = now->launcher == LAUNCHER_ABSENT ? 0 : now->launcher_index + 1 + now->taken.word_count;
    return image_record_next_word(&decider->launch->taken, NULL)
               ?: container_word(decider->request->container, first_own) ?: "";
}

/* For words that are known. */
static const char *why_not_in_front(const struct decider *decider) {
    const char *veto = decider->now.launcher == LAUNCHER_ABSENT ? decider->request->veto_if_new : NULL;
    return launcher_hazard_in_program(first_word(decider)) ?: veto;
}

/* What can be told without the image. */
static const char *why_no_launcher(const struct decider *decider, enum image_parts parts) {
    const struct launch_request *request = decider->request;
    const struct startup *now = &decider->now;
    /* The author may have placed it there, and behind a wrapper it is what marks the image's words. */
    bool is_woven_in = now->launcher != LAUNCHER_ABSENT &&
                       (parts == PARTS_NONE ? now->launcher != LAUNCHER_IN_FRONT : !startup_is_command_ours(now));
    if (is_woven_in)
        return NULL;
    if (request->veto)
        return request->veto;
    if (request->insists && parts == PARTS_NONE)
        return NULL;
    const char *hazard = launcher_hazard_in_container(request->subject, request->container);
    if (hazard)
        return hazard;
    return parts == PARTS_NONE ? why_not_in_front(decider)
                               : launcher_hazard_in_image_change(request->subject, request->container);
}

static void decide_image_command(struct decider *decider, enum image_parts parts) {
    struct launch *launch = decider->launch;
    const char *unknown = take_words(decider, parts);
    const char *hazard = unknown ? NULL : why_not_in_front(decider);
    if (unknown ? decider->is_left_to_pods : !hazard) {
        launch->has_launcher = true;
    } else if (decider->now.taken.parts != PARTS_NONE && !startup_is_command_ours(&decider->now)) {
        /* A wrapper cannot be left with nothing to run. If the image has changed, validation sees that in the record.
         */
        image_record_copy_words(&launch->taken, &decider->now.taken);
        buffer_append_text(&launch->taken.image, buffer_text(&decider->now.taken.image));
        launch->has_launcher = true;
    } else if (hazard) {
        image_record_drop_words(&launch->taken);
        remarks_add(&launch->launcher_reason, "%s", hazard);
    } else {
        remarks_add(&launch->launcher_reason,
                    "the image's entrypoint is not used: %.300s; for a Go or static program, set command", unknown);
    }
}

static void decide_preload(struct decider *decider) {
    const struct launch_request *request = decider->request;
    struct launch *launch = decider->launch;
    const char *preload = buffer_text(&decider->now.taken.preload), *problem = decider->missing;
    if (decider->facts) {
        problem = image_read_preload(decider->facts, request->subject->spec, &preload);
        if (!problem && *preload && decider->certainty == IMAGE_MAY_DIFFER)
            problem = image_why_uncertain(request->container);
    } else if (may_keep_what_was_taken(decider) && *preload) {
        problem = NULL;
    }
    bool needed_file_before = request->images && has_our_mount(request->container, PRELOAD_LIST_PATH);
    if (!problem && *preload)
        problem = launcher_hazard_in_image_change(request->subject, request->container);
    if (!problem) {
        buffer_append_text(&launch->taken.preload, preload);
    } else if ((decider->facts || needed_file_before) && request->may_use_preload_file) {
        launch->needs_preload_file = true;
        remarks_add(&launch->preload_reason,
                    "the image's LD_PRELOAD cannot be copied: %s; so the agent is in /etc/ld.so.preload, which musl "
                    "ignores; on Alpine, set LD_PRELOAD in env",
                    problem);
    } else {
        launch->needs_preload = !decider->facts;
        remarks_add(&launch->preload_reason, "any LD_PRELOAD of the image's is shadowed: %.280s; repeat it in env%s",
                    problem, request->may_use_preload_file ? ", or set podprof.dev/preload: file" : "");
    }
}

void launch_decide(const struct launch_request *request, struct launch *out) {
    struct decider decider = {.request = request, .launch = out, .missing = "it has not been looked up"};
    const struct startup *now = &decider.now;
    startup_read(request->subject->spec, request->container, &decider.now);
    enum image_parts parts = startup_parts_needed(now);
    out->has_own_command = now->command_count && parts == PARTS_NONE;

    const char *refusal = why_no_launcher(&decider, parts);
    bool needs_words = !refusal && parts != PARTS_NONE;
    out->has_own_preload = startup_sets_preload(now, request->container);
    bool needs_preload = request->sets_preload && !out->has_own_preload;
    if (needs_words || needs_preload)
        decider.certainty = image_certainty_of(request->container);
    if (needs_preload || (needs_words && decider.certainty != IMAGE_MAY_DIFFER))
        find_facts(&decider);
    decider.is_left_to_pods &= decider.certainty != IMAGE_MAY_DIFFER;

    if (refusal)
        remarks_add(&out->launcher_reason, "%s", refusal);
    else if (needs_words)
        decide_image_command(&decider, parts);
    else
        out->has_launcher = true;
    if (needs_preload)
        decide_preload(&decider);
    else if (request->sets_preload && !now->is_stale) /* another webhook has added to what was taken */
        buffer_append_text(&out->taken.preload, buffer_text(&now->taken.preload));
    if (!image_record_is_empty(&out->taken) && !out->taken.image.length)
        buffer_append_text(&out->taken.image, json_text(request->container, "image", ""));
    startup_release(&decider.now);
}

void launch_release(struct launch *launch) {
    image_record_release(&launch->taken);
    remarks_release(&launch->launcher_reason);
    remarks_release(&launch->preload_reason);
    *launch = (struct launch){0};
}
