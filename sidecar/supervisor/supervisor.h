/* supervisor.h: the sidecar's PID 1. It publishes the agent, holds the agents' sockets and registrations, and keeps
 * a worker running. It parses nothing that an app sends, because its own exit would make the pod unready. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "sidecar/config.h"

struct supervisor_options {
    const struct sidecar_config *config; /* only its volume and containers need be valid */
    /* Runs in a forked child with SIGTERM, SIGINT and SIGCHLD blocked, and returns its exit status. */
    int (*worker)(void *context, int intake_fd, unsigned restarts);
    void *context;
};

/* Returns once SIGTERM or SIGINT has been passed to the worker and it has ended (in a pod it is killed after 6
 * seconds), or at once if the volume cannot be prepared. */
MUST_USE bool supervisor_run(const struct supervisor_options *options, struct error *err);
