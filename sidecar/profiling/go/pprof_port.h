/* pprof_port.h: collects one container's profiles from its net/http/pprof port, over the pod's loopback. Each call
 * keeps the promises of its namesake in profiler.h. The profiles' language is "go". */
#pragma once

#include <event2/event.h>

#include "common/json.h"
#include "sidecar/profiling/profile.h"

#define PPROF_PORT_TYPES (PROFILE_ALL_TYPES & ~PROFILE_BIT(PROFILE_WALL))

struct pprof_port;

struct pprof_port_options {
    size_t container; /* only handed back */
    unsigned port;
    unsigned types;       /* those that are wanted from the port */
    size_t memory_budget; /* bytes for decoding one reply, held only meanwhile */
    bool last_snapshots;  /* as in profiler_options */
    void (*changed)(void *context, size_t container);
    void *context;
};

/* Starts to look for the port, which need not be up yet. */
MUST_USE struct pprof_port *pprof_port_new(struct event_base *loop, const struct pprof_port_options *options,
                                           struct error *err);
/* No callback follows. Takes NULL. */
void pprof_port_free(struct pprof_port *port);

/* None until the port has answered. */
unsigned pprof_port_types(const struct pprof_port *port);
/* Also fails, with ENOTSUP, for a type that is not wanted or not in PPROF_PORT_TYPES. */
MUST_USE bool pprof_port_collect(struct pprof_port *port, enum profile_type type, int64_t duration, profiler_done *done,
                                 void *context, struct error *err);
void pprof_port_flush(struct pprof_port *port);
void pprof_port_pause(struct pprof_port *port, bool paused);
/* Appends sentences, with cause and cure, to a JSON array. */
void pprof_port_describe(const struct pprof_port *port, cJSON *problems);
