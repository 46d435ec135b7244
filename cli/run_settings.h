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
/* The types of which the run writes one file for the whole of it, as bits; 0 with a back end or a schedule. */
unsigned run_request_whole_run_types(const struct run_request *request);
