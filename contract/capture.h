/* capture.h: the value of podprof.dev/capture, which people and `podprof capture` write and the sidecar reads.
 *
 *     incident-7 types=cpu,heap seconds=30 keep=true
 *
 * Any new value asks for a capture. Words with no `=` only make it new. */
#pragma once

#include "contract/profile_types.h"

#define CAPTURE_TYPES_WORD "types="
#define CAPTURE_SECONDS_WORD "seconds="
#define CAPTURE_KEEP_WORD "keep=true"
#define CAPTURED_COMMAND "captured" /* the sidecar's, which prints a kept profile */

/* The `state` of `capture` in the sidecar's status. */
#define CAPTURE_NONE "none"
#define CAPTURE_RUNNING "running"
#define CAPTURE_DONE "done"
#define CAPTURE_FAILED "failed"

enum { CAPTURE_MAX_VALUE_BYTES = 255, CAPTURE_MAX_SECONDS = 600, CAPTURE_KEPT_MINUTES = 10 };

struct capture_request {
    unsigned types;   /* 0 is each that the container can give */
    unsigned seconds; /* 0 is the schedule's window */
    bool keeps;       /* copies stay in the pod, for CAPTURED_COMMAND */
    char mistake[384];
};

/* False with `mistake` filled. */
__attribute__((warn_unused_result)) bool capture_request_parse(const char *value, struct capture_request *request);
