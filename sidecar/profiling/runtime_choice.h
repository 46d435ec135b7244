/* runtime_choice.h: decides which runtime a container goes by. That is part of a deployment's identity, so it must not
 * waver when a helper runs or the app restarts. Yet a script in one language often starts an app in another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "contract/runtimes.h"

/* A runtime's processes, among those that count as the app. */
struct runtime_presence {
    bool is_present;
    int64_t last_arrival, cpu_time;
};

/* Start from {0}, with the first three set as needed. */
struct runtime_choice {
    enum runtime_id runtime;
    bool is_fixed;         /* the settings name it */
    bool covers_whole_run; /* a runtime's work is in the profile even after its processes have gone */
    /* private */
    struct runtime_presence last_presence;
    int64_t last_seen;
};

void runtime_choice_update(struct runtime_choice *choice, const struct runtime_presence presences[RUNTIME_COUNT],
                           int64_t now);
