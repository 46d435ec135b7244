/* worker.h: the process that does the sidecar's work, on one event loop. The supervisor restarts it if it dies. */
#pragma once

#include "sidecar/config.h"

/* Runs until SIGTERM or SIGINT and the flush that follows, and returns the exit status. With a `mistake` in the
 * settings, or if it cannot start, it stays up and only says so: the app must run whatever is wrong here. */
int worker_run(const struct sidecar_config *config, const struct error *mistake, int intake_fd, unsigned restarts);
