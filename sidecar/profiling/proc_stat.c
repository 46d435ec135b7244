#include "sidecar/profiling/proc_stat.h"

#include <stdlib.h>
#include <string.h>

/* As proc(5) numbers them. */
enum {
    FIRST_NUMBER = 4,
    PARENT = 4,
    FLAGS = 9,
    USER_TICKS = 14,
    SYSTEM_TICKS = 15,
    CHILDREN_USER_TICKS = 16,
    CHILDREN_SYSTEM_TICKS = 17,
    THREADS = 20,
    START_TICKS = 22,
    EXIT_CODE = 52,
};
enum { FLAG_EXITING = 4 };

bool proc_stat_parse(const char *text, struct proc_stat *stat) {
    /* "PID (NAME) STATE ...", where the name may hold anything */
    const char *name_start = strchr(text, '('), *name_end = name_start ? strrchr(name_start, ')') : NULL;
    if (!name_end || name_end[1] != ' ' || !name_end[2])
        return false;
    char state = name_end[2], *next = (char *)name_end + 3;
    uint64_t fields[EXIT_CODE + 1] = {0};
    for (int field = FIRST_NUMBER; field <= EXIT_CODE; field++)
        fields[field] = strtoull(next, &next, 10);
    *stat = (struct proc_stat){.parent = (uint32_t)fields[PARENT],
                               .threads = (uint32_t)fields[THREADS],
                               .is_ending = state == 'Z' || state == 'X' || fields[FLAGS] & FLAG_EXITING,
                               .cpu_ticks = fields[USER_TICKS] + fields[SYSTEM_TICKS],
                               .children_ticks = fields[CHILDREN_USER_TICKS] + fields[CHILDREN_SYSTEM_TICKS],
                               .start_ticks = fields[START_TICKS],
                               .wait_status = (int)(fields[EXIT_CODE] & 0xffff)};
    for (size_t i = 0; i < sizeof stat->name - 1 && name_start + 1 + i < name_end; i++) {
        char letter = name_start[1 + i];
        stat->name[i] = letter >= ' ' && letter <= '~' ? letter : '?';
    }
    return true;
}
