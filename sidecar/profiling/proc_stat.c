#include "sidecar/profiling/proc_stat.h"

#include <stdlib.h>
#include <string.h>

/* As proc(5) numbers them. */
enum { FIRST_NUMBER = 4, FLAGS = 9, USER_TICKS = 14, SYSTEM_TICKS = 15, EXIT_CODE = 52 };
enum { FLAG_EXITING = 4 };

bool proc_stat_parse(const char *text, struct proc_stat *stat) {
    const char *name_end = strrchr(text, ')'); /* "PID (NAME) STATE ...", where the name may hold anything */
    if (!name_end || name_end[1] != ' ' || !name_end[2])
        return false;
    char state = name_end[2], *next = (char *)name_end + 3;
    uint64_t fields[EXIT_CODE + 1] = {0};
    for (int field = FIRST_NUMBER; field <= EXIT_CODE; field++)
        fields[field] = strtoull(next, &next, 10);
    *stat = (struct proc_stat){.is_ending = state == 'Z' || state == 'X' || fields[FLAGS] & FLAG_EXITING,
                               .cpu_ticks = fields[USER_TICKS] + fields[SYSTEM_TICKS],
                               .wait_status = (int)(fields[EXIT_CODE] & 0xffff)};
    return true;
}
