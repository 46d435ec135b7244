/* verdicts.h: what `podprof check` has to say of each container, whatever the format. */
#pragma once

#include "webhook/decisions/offline/manifests.h"

enum level { LEVEL_NOTE, LEVEL_WARNING, LEVEL_ERROR };
extern const char *const level_names[];

/* The topics of what has none of its own. */
#define TOPIC_NOT_PROFILED "not-profiled"
#define TOPIC_NOT_JUDGED "not-judged"
#define TOPIC_SETUP "setup"

struct reason {
    const char *text;
    const char *topic; /* NULL if nothing is at fault, as when the container is left out on purpose */
    enum level level;
    int line;
    bool is_about_pod; /* and so repeated for each of its containers */
};

enum { VERDICT_MAX_REASONS = 4 * REMARKS_MAX }; /* findings, notices, notes and the pod's warnings */

/* It and its texts last for one call of a visitor. */
struct verdict {
    const char *kind, *namespace, *name, *container, *service, *version;
    const char *word; /* "ok", "repaired", "denied" or "skipped" */
    const char *file;
    int line;         /* of its first fault, else of the container */
    bool is_first;    /* of its object */
    bool is_left_out; /* it is not opted in */
    struct reason reasons[VERDICT_MAX_REASONS];
    size_t reason_count;
    struct remarks notes; /* what the verdict does not settle */
};

typedef void verdict_visitor(void *context, const struct verdict *verdict);

void verdicts_visit(const struct manifest *manifest, const char *default_namespace, verdict_visitor *visit,
                    void *context);
