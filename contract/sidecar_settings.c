#include "contract/sidecar_settings.h"

#include <string.h>

#include "contract/backends.h"
#include "contract/labels.h"
#include "contract/pod.h"
#include "contract/schedules.h"

#define IN_CONTAINER (&sidecar_settings[SETTING_CONTAINERS])
#define IN_BACKEND (&sidecar_settings[SETTING_BACKEND])
#define IN_SCHEDULE (&sidecar_settings[SETTING_SCHEDULE])

#define SHORTEST_SECONDS 0.01
#define PETABYTE 0x1p50
enum { DAY_SECONDS = 86400, PORT_MAX = 65535, PID_MAX = 1 << 22 };

static const char *runtime_choice_at(size_t index) {
    static const char *const choices[] = {SETTING_RUNTIME_PRELOADED, SETTING_RUNTIME_LAUNCHED};
    return index < sizeof choices / sizeof *choices ? choices[index] : NULL;
}

const struct setting_facts sidecar_settings[SETTING_COUNT] = {
    [SETTING_CONTAINERS] = {"containers", .type = SETTING_IS_LIST, .least = 1, .most = SIDECAR_MAX_CONTAINERS,
                            .per_pod = true},
    [SETTING_CONTAINER_NAME] = {"name", .type = SETTING_IS_TEXT, .section = IN_CONTAINER,
                                .most = SETTING_MAX_NAME_BYTES},
    [SETTING_CONTAINER_SERVICE] = {"service", .type = SETTING_IS_TEXT, .section = IN_CONTAINER,
                                   .most = SETTING_MAX_SERVICE_BYTES},
    [SETTING_CONTAINER_VERSION] = {"version", .type = SETTING_IS_TEXT, .section = IN_CONTAINER,
                                   .most = LABEL_MAX_VALUE_BYTES},
    [SETTING_CONTAINER_TYPES] = {"types", .type = SETTING_IS_LIST, .section = IN_CONTAINER},
    [SETTING_CONTAINER_RUNTIME] = {"runtime", .type = SETTING_IS_TEXT, .section = IN_CONTAINER,
                                   .choices = runtime_choice_at, .default_text = SETTING_RUNTIME_PRELOADED},
    [SETTING_CONTAINER_PPROF_PORT] = {"pprofPort", .type = SETTING_IS_NUMBER, .section = IN_CONTAINER,
                                      .most = PORT_MAX},

    [SETTING_BACKEND] = {"backend", .type = SETTING_IS_OBJECT},
    [SETTING_BACKEND_KIND] = {"kind", .type = SETTING_IS_TEXT, .section = IN_BACKEND, .choices = backend_name_at,
                              .default_text = BACKEND_DEFAULT},
    [SETTING_BACKEND_ENDPOINT] = {"endpoint", .type = SETTING_IS_TEXT, .section = IN_BACKEND},
    [SETTING_BACKEND_PROJECT] = {"project", .type = SETTING_IS_TEXT, .section = IN_BACKEND,
                                 .most = SETTING_MAX_NAME_BYTES},
    [SETTING_BACKEND_ZONE] = {"zone", .type = SETTING_IS_TEXT, .section = IN_BACKEND, .most = SETTING_MAX_NAME_BYTES},
    [SETTING_BACKEND_CA] = {"ca", .type = SETTING_IS_TEXT, .section = IN_BACKEND},
    [SETTING_BACKEND_TOKEN_FILE] = {"tokenFile", .type = SETTING_IS_TEXT, .section = IN_BACKEND},
    [SETTING_BACKEND_CREDENTIALS] = {"credentials", .type = SETTING_IS_OBJECT, .section = IN_BACKEND},
    [SETTING_BACKEND_TENANT] = {"tenant", .type = SETTING_IS_TEXT, .section = IN_BACKEND,
                                .most = LABEL_MAX_VALUE_BYTES},
    [SETTING_BACKEND_USERNAME] = {"username", .type = SETTING_IS_TEXT, .section = IN_BACKEND,
                                  .most = LABEL_MAX_VALUE_BYTES},
    [SETTING_BACKEND_OMITTED_LABELS] = {"omitLabels", .type = SETTING_IS_LIST, .section = IN_BACKEND},
    [SETTING_BACKEND_FOLDER] = {"folder", .type = SETTING_IS_TEXT, .section = IN_BACKEND},

    [SETTING_SCHEDULE] = {"schedule", .type = SETTING_IS_OBJECT},
    [SETTING_SCHEDULE_KIND] = {"kind", .type = SETTING_IS_TEXT, .section = IN_SCHEDULE, .choices = schedule_name_at},
    [SETTING_SCHEDULE_INTERVAL] = {"intervalSeconds", .type = SETTING_IS_NUMBER, .section = IN_SCHEDULE,
                                   .least = SHORTEST_SECONDS, .most = DAY_SECONDS, .default_number = 60},
    [SETTING_SCHEDULE_WINDOW] = {"windowSeconds", .type = SETTING_IS_NUMBER, .section = IN_SCHEDULE,
                                 .least = SHORTEST_SECONDS, .most = DAY_SECONDS, .default_number = 10},

    [SETTING_JOB] = {"job", .type = SETTING_IS_FLAG, .per_pod = true},
    [SETTING_MEMORY_LIMIT] = {"memoryLimit", .type = SETTING_IS_NUMBER, .most = PETABYTE, .per_pod = true},
    [SETTING_QUEUE_BYTES] = {"queueBytes", .type = SETTING_IS_NUMBER,
                             .least = 16 * 1024}, /* the memory limit bounds it */
    [SETTING_RETRY_DELAY] = {"retrySeconds", .type = SETTING_IS_NUMBER, .least = SHORTEST_SECONDS, .most = DAY_SECONDS,
                             .default_number = 60},
    [SETTING_METRICS_PORT] = {"metricsPort", .type = SETTING_IS_NUMBER, .most = PORT_MAX, .per_pod = true},
    [SETTING_VOLUME] = {"volume", .type = SETTING_IS_TEXT, .default_text = SHARED_FOLDER},
    [SETTING_ANNOTATIONS_FILE] = {"annotationsFile", .type = SETTING_IS_TEXT, .default_text = POD_ANNOTATIONS_PATH},
    [SETTING_FOR_PODPROF_RUN] = {"plainLog", .type = SETTING_IS_FLAG},
    [SETTING_RUN_PID] = {"runPid", .type = SETTING_IS_NUMBER, .most = PID_MAX},
};

bool setting_is_per_pod(const char *key) {
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        if (sidecar_settings[id].per_pod && strcmp(sidecar_settings[id].key, key) == 0)
            return true;
    return false;
}
