/* annotations.h: the annotations that podprof reads and writes on pods and workloads. Reading, checking, mirroring and
 * the spelling hints all follow the table, so a new annotation is a name here and a row in annotations.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "contract/pod.h"

#define ANNOTATION_PREFIX PODPROF_DOMAIN "/"

/* A misspelt key that is as near to two of these is taken for the first. */
enum annotation {
    ANNOTATION_SERVICE,
    ANNOTATION_VERSION,
    ANNOTATION_TYPES,
    ANNOTATION_RUNTIME,
    ANNOTATION_PPROF_PORT,
    ANNOTATION_PRELOAD,
    ANNOTATION_LAUNCHER,
    ANNOTATION_ENABLED,
    ANNOTATION_CONTAINERS,
    ANNOTATION_SIDECAR_CPU,
    ANNOTATION_SIDECAR_MEMORY,
    ANNOTATION_PAUSED,
    ANNOTATION_CAPTURE,
    ANNOTATION_STATUS,
    ANNOTATION_MIRRORED,
    ANNOTATION_PRELOAD_LIST,
    ANNOTATION_NEW_IMAGES,
    ANNOTATION_COUNT
};

enum runtime_choice { RUNTIME_CHOICE_AUTO, RUNTIME_CHOICE_GO, RUNTIME_CHOICE_LABKIT };
enum preload_choice { PRELOAD_ENV, PRELOAD_FILE };
enum launcher_choice { LAUNCHER_AUTO, LAUNCHER_OFF };

/* What a value may be, and the number that it is read as. */
enum annotation_kind {
    ANNOTATION_IS_TEXT,       /* anything; whoever uses it judges it */
    ANNOTATION_IS_FLAG,       /* 0 or 1 */
    ANNOTATION_IS_CHOICE,     /* its place among the choices */
    ANNOTATION_IS_RUNTIME,    /* a choice, whose advice is for those who name one of runtimes.h instead */
    ANNOTATION_IS_TYPES,      /* a mask of profile types */
    ANNOTATION_IS_INTEGER,    /* from `least` to `most` */
    ANNOTATION_IS_QUANTITY,   /* likewise, in thousandths */
    ANNOTATION_IS_CONTAINERS, /* names of the pod's containers */
};

struct annotation_facts {
    const char *key;            /* with the prefix */
    const char *const *choices; /* ends with NULL */
    int64_t least, most;
    int64_t fallback;   /* the number when it is not set, or not valid */
    const char *advice; /* for a bad value, where no right word can be suggested */
    enum annotation_kind kind;
    bool takes_container; /* KEY.CONTAINER wins for that container */
    bool is_mirrored;     /* the webhook copies it from a workload into its pod template */
    bool is_written_by_podprof;
};

extern const struct annotation_facts annotation_table[ANNOTATION_COUNT];

/* "podprof.dev/types" */
const char *annotation_key(enum annotation annotation);
/* "types" */
const char *annotation_name(enum annotation annotation);
const char *annotation_choice(enum annotation annotation, int choice);

/* Finds the annotation that users write as `key`. *container is then its suffix, inside `key`, or NULL; whether it may
 * have one is for the caller to judge. */
bool annotation_find(const char *key, enum annotation *annotation, const char **container);
/* Whether `key` is one that only podprof writes. */
bool annotation_is_podprofs(const char *key);
