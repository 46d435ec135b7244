/* labels.h: the labels that say whose a profile is. The sidecar writes them, and the collector and the CLI read them.
 * pod.h has the Kubernetes labels. */
#pragma once

#include <stdbool.h>

/* The names are literals, so that SQL can be built from them. */
#define LABEL_LANGUAGE "language"
#define LABEL_VERSION "version"
#define LABEL_ZONE "zone"
#define LABEL_NAMESPACE "namespace"
#define LABEL_CONTAINER "container"
#define LABEL_POD "pod"
#define LABEL_NODE "instance"
#define LABEL_ENDED "ended"
#define LABEL_CAPTURE "capture" /* "true", or absent */

enum {
    LABEL_COUNT = 9,
    /* Cloud Profiler's limits. The total counts names and values. */
    LABEL_MAX_VALUE_BYTES = 512,
    LABELS_MAX_TOTAL_BYTES = 1024,
};

/* How the process ended whose last heap a profile is. */
#define ENDED_BY_OOM_KILL "oom-kill"
enum process_end { END_UNKNOWN, END_KILLED, END_OOM_KILL };
/* The value of LABEL_ENDED; "" for none. */
const char *process_end_name(enum process_end end);

struct label_facts {
    const char *name;
    bool of_deployment; /* the same for every replica; the others tell the replicas apart */
};

extern const struct label_facts profile_labels[LABEL_COUNT];

bool label_is_of_deployment(const char *name);
