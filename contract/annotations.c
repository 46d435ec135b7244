#include "contract/annotations.h"

#include <string.h>

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Quantities count in thousandths. */
#define ONE INT64_C(1000)
#define MEBI (ONE << 20)
#define GIBI (ONE << 30)

const struct annotation_facts annotation_table[ANNOTATION_COUNT] = {
    [ANNOTATION_SERVICE] = {.key = ANNOTATION_PREFIX "service",
                            .kind = ANNOTATION_IS_TEXT,
                            .takes_container = true,
                            .is_mirrored = true},
    [ANNOTATION_VERSION] = {.key = ANNOTATION_PREFIX "version",
                            .kind = ANNOTATION_IS_TEXT,
                            .takes_container = true,
                            .is_mirrored = true},
    [ANNOTATION_TYPES] = {.key = ANNOTATION_PREFIX "types",
                          .kind = ANNOTATION_IS_TYPES,
                          .takes_container = true,
                          .is_mirrored = true},
    [ANNOTATION_RUNTIME] = {.key = ANNOTATION_PREFIX "runtime",
                            .kind = ANNOTATION_IS_RUNTIME,
                            .choices = CHOICES("auto", "go", "labkit"),
                            .fallback = RUNTIME_CHOICE_AUTO,
                            .advice = "did you mean \"auto\"? It finds that runtime by itself",
                            .takes_container = true,
                            .is_mirrored = true},
    [ANNOTATION_PPROF_PORT] = {.key = ANNOTATION_PREFIX "pprof-port",
                               .kind = ANNOTATION_IS_INTEGER,
                               .least = 1,
                               .most = UINT16_MAX,
                               .advice = "use a port number, such as 6060",
                               .takes_container = true,
                               .is_mirrored = true},
    [ANNOTATION_PRELOAD] = {.key = ANNOTATION_PREFIX "preload",
                            .kind = ANNOTATION_IS_CHOICE,
                            .choices = CHOICES("env", "file"),
                            .fallback = PRELOAD_ENV,
                            .takes_container = true,
                            .is_mirrored = true},
    [ANNOTATION_LAUNCHER] = {.key = ANNOTATION_PREFIX "launcher",
                             .kind = ANNOTATION_IS_CHOICE,
                             .choices = CHOICES("auto", "off"),
                             .fallback = LAUNCHER_AUTO,
                             .takes_container = true,
                             .is_mirrored = true},
    [ANNOTATION_ENABLED] = {.key = ANNOTATION_PREFIX "enabled", .kind = ANNOTATION_IS_FLAG, .is_mirrored = true},
    [ANNOTATION_CONTAINERS] = {.key = ANNOTATION_PREFIX "containers",
                               .kind = ANNOTATION_IS_CONTAINERS,
                               .advice = "list container names, such as app,worker",
                               .is_mirrored = true},
    [ANNOTATION_SIDECAR_CPU] = {.key = ANNOTATION_PREFIX "sidecar-cpu",
                                .kind = ANNOTATION_IS_QUANTITY,
                                .least = 1,
                                .most = SIDECAR_MAX_CPUS * ONE,
                                .advice = "use a quantity from 1m to 64, such as 50m",
                                .is_mirrored = true},
    [ANNOTATION_SIDECAR_MEMORY] = {.key = ANNOTATION_PREFIX "sidecar-memory",
                                   .kind = ANNOTATION_IS_QUANTITY,
                                   .least = SIDECAR_MIN_MEMORY_MIB * MEBI,
                                   .most = SIDECAR_MAX_MEMORY_GIB * GIBI,
                                   .advice = "use a quantity from 32Mi to 64Gi, such as 128Mi",
                                   .is_mirrored = true},
    [ANNOTATION_PAUSED] = {.key = ANNOTATION_PREFIX "paused", .kind = ANNOTATION_IS_FLAG, .is_mirrored = true},
    [ANNOTATION_CAPTURE] = {.key = ANNOTATION_PREFIX "capture", .kind = ANNOTATION_IS_TEXT},
    [ANNOTATION_STATUS] = {.key = ANNOTATION_PREFIX "status",
                           .kind = ANNOTATION_IS_TEXT,
                           .is_written_by_podprof = true},
    [ANNOTATION_MIRRORED] = {.key = ANNOTATION_PREFIX "mirrored",
                             .kind = ANNOTATION_IS_TEXT,
                             .is_written_by_podprof = true},
    [ANNOTATION_PRELOAD_LIST] = {.key = ANNOTATION_PREFIX "preload-list",
                                 .kind = ANNOTATION_IS_TEXT,
                                 .is_written_by_podprof = true},
    [ANNOTATION_NEW_IMAGES] = {.key = ANNOTATION_PREFIX "new-images",
                               .kind = ANNOTATION_IS_TEXT,
                               .is_written_by_podprof = true},
};

const char *annotation_key(enum annotation annotation) {
    return annotation_table[annotation].key;
}

const char *annotation_name(enum annotation annotation) {
    return annotation_key(annotation) + strlen(ANNOTATION_PREFIX);
}

const char *annotation_choice(enum annotation annotation, int choice) {
    return annotation_table[annotation].choices[choice];
}

bool annotation_find(const char *key, enum annotation *annotation, const char **container) {
    if (strncmp(key, ANNOTATION_PREFIX, strlen(ANNOTATION_PREFIX)) != 0)
        return false;
    const char *name = key + strlen(ANNOTATION_PREFIX);
    size_t length = strcspn(name, ".");
    for (enum annotation each = 0; each < ANNOTATION_COUNT; each++) {
        const char *candidate = annotation_name(each);
        bool is_match = candidate[0] == name[0] && strncmp(candidate, name, length) == 0 && !candidate[length];
        if (is_match && !annotation_table[each].is_written_by_podprof) {
            *annotation = each;
            *container = name[length] ? name + length + 1 : NULL;
            return true;
        }
    }
    return false;
}

bool annotation_is_podprofs(const char *key) {
    for (enum annotation each = 0; each < ANNOTATION_COUNT; each++)
        if (annotation_table[each].is_written_by_podprof && strcmp(annotation_key(each), key) == 0)
            return true;
    return false;
}
