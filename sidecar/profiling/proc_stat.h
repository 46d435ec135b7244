/* proc_stat.h: the fields of /proc/PID/stat that the sidecar uses. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PROC_STAT_MAX_BYTES = 1280, PROC_NAME_BYTES = 16 };

struct proc_stat {
    char name[PROC_NAME_BYTES]; /* with '?' for what is not printable ASCII */
    uint32_t parent, threads;
    bool is_ending;          /* its first thread is exiting, or has */
    uint64_t cpu_ticks;      /* of all its threads */
    uint64_t children_ticks; /* of the children that it has waited for, and of theirs */
    uint64_t start_ticks;    /* by CLOCK_BOOTTIME */
    int wait_status;         /* 0 while it lives, and always to a reader that may not trace it */
};

bool proc_stat_parse(const char *text, struct proc_stat *stat);

static inline bool proc_stat_has_ended(const struct proc_stat *stat) {
    return stat->is_ending && stat->threads <= 1;
}
