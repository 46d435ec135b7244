/* annotations.h: reads and checks the podprof.dev/ annotations that apply to a pod. */
#pragma once

#include "common/table.h"
#include "webhook/decisions/text/remarks.h"
#include "webhook/decisions/workload/subject.h"

#define ANNOTATION_PREFIX "podprof.dev/"
#define ENABLED_KEY ANNOTATION_PREFIX "enabled"
#define STATUS_ANNOTATION ANNOTATION_PREFIX "status"
#define MIRRORED_ANNOTATION ANNOTATION_PREFIX "mirrored"
#define INJECTED_LABEL ANNOTATION_PREFIX "injected"

enum { SIDECAR_MIN_MEMORY_MIB = 32, SIDECAR_MAX_MEMORY_GIB = 64, SIDECAR_MAX_CPUS = 64 };

enum annotation {
    ANNOTATION_SERVICE,
    ANNOTATION_VERSION,
    ANNOTATION_TYPES,
    ANNOTATION_RUNTIME,
    ANNOTATION_PPROF_PORT,
    ANNOTATION_PRELOAD, /* up to here a key also takes .CONTAINER */
    ANNOTATION_ENABLED,
    ANNOTATION_CONTAINERS,
    ANNOTATION_SIDECAR_CPU,
    ANNOTATION_SIDECAR_MEMORY,
    ANNOTATION_PAUSED,
    ANNOTATION_COUNT
};

enum runtime_choice { RUNTIME_CHOICE_AUTO, RUNTIME_CHOICE_GO, RUNTIME_CHOICE_LABKIT };
enum preload { PRELOAD_ENV, PRELOAD_FILE };
extern const char *const runtime_names[];

struct annotation_value {
    const char *text; /* NULL if it is not set */
    int64_t number;   /* a flag, a choice, a mask of types, a port or a quantity's thousandths */
    bool is_for_one;  /* it has the .CONTAINER suffix */
};

/* Start from {0}. Borrows from the subject. */
struct annotations {
    struct annotation_value general[ANNOTATION_COUNT];
    struct table by_container; /* name -> struct annotation_value[ANNOTATION_PRELOAD + 1] */
    struct table selected;     /* the names in `containers` */
};

/* Reads the template's, then those of the workload that would be mirrored. False when out of memory. */
MUST_USE bool annotations_read(const struct subject *subject, struct annotations *out, struct remarks *warnings);
void annotations_release(struct annotations *annotations);
/* The container's own value, else the general one. Never NULL. */
const struct annotation_value *annotations_get(const struct annotations *annotations, enum annotation key,
                                               const char *container);
/* Whether users may set this key, with its prefix. */
bool annotation_is_known(const char *key);
