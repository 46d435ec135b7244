/* runtime_class.h: what a pod's runtime class lets podprof do. */
#pragma once

#include "webhook/decisions/inject/cluster_rules.h"
#include "webhook/decisions/inject/settings.h"
#include "webhook/decisions/text/remarks.h"

enum runtime_class_allows {
    CLASS_ALLOWS_ALL,
    CLASS_ALLOWS_WHOLE_VOLUME, /* one container, which mounts SANDBOX_VOLUME with no subPath */
    CLASS_ALLOWS_SIDECAR,      /* which can reach a pprof port, but no agent */
    CLASS_ALLOWS_NOTHING,
};

struct runtime_class {
    enum runtime_class_allows allows;
    bool needs_gvisor_hints;
    char obstacle[REMARK_MAX_BYTES]; /* if it allows no agent: the cause and the cure */
};

/* `rules` may be NULL. Start `out` from {0}. */
void runtime_class_judge(const cJSON *spec, const struct settings *settings, const struct cluster_rules *rules,
                         struct runtime_class *out);
