/* backends.h: the places that profiles can be sent to, and what other programs than the sidecar need to know of each.
 * How to send to the back end NAME is in sidecar/backends/NAME.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct backend_facts {
    const char *name;  /* in the settings, the chart's values and `podprof run --backend` */
    const char *title; /* in the middle of a sentence */
    bool hands_out_turns;
    bool needs_endpoint; /* it has no default */
    bool needs_folder;   /* a pod has none to give, so the chart does not offer it, and `podprof run` only as --out */
    const char *default_endpoint, *default_project; /* or NULL */
};

/* The table is a macro so that the sidecar can make its list of operations from it too: a row with no file there does
 * not link. */
#define BACKEND_TABLE(ROW)                                                                                             \
    ROW(collector, .title = "the collector", .hands_out_turns = true, .needs_endpoint = true,                          \
        .default_project = "podprof")                                                                                  \
    ROW(google, .title = "Google", .hands_out_turns = true,                                                            \
        .default_endpoint = "https://cloudprofiler.googleapis.com")                                                    \
    ROW(pyroscope, .title = "Pyroscope", .needs_endpoint = true)                                                       \
    ROW(files, .title = "a folder", .needs_folder = true)

#define BACKEND_DEFAULT "collector"
#define BACKEND_FOR_FOLDERS "files"

/* The bundled collector, where the plain manifests put it, and the audience that it wants in a sidecar's token. */
#define COLLECTOR_USUAL_ENDPOINT "https://podprof-collector.podprof.svc"
#define COLLECTOR_WRITER_AUDIENCE "podprof"

/* In the table's order; NULL past its end. */
const struct backend_facts *backend_facts_at(size_t index);
const char *backend_name_at(size_t index);
/* NULL if there is none of that name. */
const struct backend_facts *backend_facts_find(const char *name);
