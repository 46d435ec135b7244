/* enroll.h: introduces a process to its sidecar. Safe in a signal handler; never blocks; keeps no descriptor. */
#pragma once

#include <stdbool.h>

#include "contract/protocol.h"

enum { FOLDER_MAX_BYTES = 96 }; /* so that the socket's path fits a sockaddr_un */

/* The control file of the container's folder: a descriptor, or a negative errno. */
long control_open(const char *folder);
/* NULL if there is no sidecar. */
const struct control *control_map(const char *folder);

struct enrolment {
    const char *folder;
    int pid;               /* of the process to be profiled; 0 for the caller */
    const char *name;      /* its own, or NULL for the caller's */
    struct segment *reuse; /* a mapping to replace, or NULL */
    bool has_no_room;      /* it makes no segment, and only says so */
    enum runtime_id runtime;
    uint32_t types, flags; /* the header's first values */
};

/* Sets *segment and returns 0, or returns an errno. After EAGAIN (the sidecar is busy) or ECONNREFUSED (it is
 * away), try again later. */
int enroll(const struct enrolment *enrolment, struct segment **segment);

/* Hands over a library's file, unless the sidecar is busy or away. Borrows `fd`. */
void enroll_library(const char *folder, long fd);

/* Writes prefix, number and suffix to `out`, which must have room. */
void format_number(char *out, const char *prefix, unsigned number, const char *suffix);
