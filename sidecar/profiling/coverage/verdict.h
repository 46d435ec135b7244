/* verdict.h: what `status` says of the CPU time that a container's profiles lack, with the cause and the cure. */
#pragma once

#include "common/json.h"
#include "sidecar/profiling/coverage/shortfall.h"

#define CURE_FOR_STATIC_PROGRAMS                                                                                       \
    "A static program, as most in Go are, is profiled only through the launcher, which needs the container's "         \
    "command: set `command` in the pod, or let the chart's imageLookup read the image. The pod's annotation "          \
    "podprof.dev/status says why there is no launcher"

struct verdict_on_coverage {
    enum { BASIS_NONE, BASIS_WINDOW, BASIS_LIVES } basis;
    struct shortfall shortfall;
    double seconds;                     /* that it covers */
    char main_program[PROC_NAME_BYTES]; /* if neither that nor any child of it has an agent; else "" */
    bool main_has_declined;
};

/* `is_run` leaves out the cures that need a pod. */
void verdict_describe_coverage(const struct verdict_on_coverage *verdict, bool is_run, cJSON *status, cJSON *problems);
