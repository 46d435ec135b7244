/* launch.h: decides whether a container gets the launcher, and what it takes from its image. */
#pragma once

#include "webhook/decisions/image/facts.h"
#include "webhook/decisions/text/remarks.h"
#include "webhook/decisions/workload/startup.h"
#include "webhook/decisions/workload/subject.h"

struct launch_request {
    const struct subject *subject;
    const cJSON *container;
    const struct image_source *images; /* NULL: what the pod has taken already is all that is known */
    bool has_lookup;                   /* as in plan_inputs */
    const char *veto;                  /* why it must not have the launcher, or NULL */
    const char *veto_if_new;           /* the same, but what it has already may stay */
    bool insists;                      /* on the launcher in front of the pod's own command, whatever the hazards */
    bool sets_preload;                 /* podprof's LD_PRELOAD will hide the image's */
    bool may_use_preload_file;
};

/* Start from {0}. */
struct launch {
    bool has_launcher;
    bool has_own_command, has_own_preload;
    struct image_record taken;
    bool needs_preload_file; /* the image has an LD_PRELOAD that cannot be copied, so the variable must stay unset */
    bool awaits_image;
    bool needs_entrypoint, needs_preload; /* each is wanted of the image, and there are no facts */
    struct remarks launcher_reason;       /* why it has none */
    struct remarks preload_reason;        /* what became of the image's LD_PRELOAD, unless it is simply kept */
};

void launch_decide(const struct launch_request *request, struct launch *out);
void launch_release(struct launch *launch);
