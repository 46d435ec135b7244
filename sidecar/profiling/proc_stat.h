/* proc_stat.h: the fields of /proc/PID/stat that the sidecar uses. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct proc_stat {
    bool is_ending;     /* its first thread is exiting, or has */
    uint64_t cpu_ticks; /* of all its threads */
    int wait_status;    /* 0 while it lives, and always to a reader that may not trace it */
};

bool proc_stat_parse(const char *text, struct proc_stat *stat);
