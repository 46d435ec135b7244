/* run_settings.h: reads the options of `podprof run`, and turns them into the sidecar's settings. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

#define RUN_CONTAINER "main"

struct run_request {
    const char *out, *types, *backend, *endpoint, *project, *zone, *service, *version, *ca_file, *token_file, *schedule;
    double pprof_port, interval, window;
};

/* Returns the index of the command in argv. Exits on a mistake. */
int run_request_parse(int argc, char **argv, struct run_request *request);
/* Also makes sure that the folder for --out can be written. */
MUST_USE bool run_settings_write(const struct run_request *request, const char *volume, struct buffer *out,
                                 struct error *err);
/* Removes the files that this run should replace, so that an earlier run's cannot pass for its own. */
MUST_USE bool run_remove_old_profiles(const struct run_request *request, struct error *err);
