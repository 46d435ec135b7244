/* family.h: finds the descendants of a program that has no agent to follow them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { FAMILY_MAX_MEMBERS = 64 };

struct family {
    pid_t members[FAMILY_MAX_MEMBERS]; /* those whose children count; the first is the program itself */
    size_t count;
    /* Ids are given out in turn. Those up to the first have been examined, and those up to the second will be next
     * time: by then a new process has run its exec, and a brief one has gone. */
    pid_t examined_to, noticed_to;
    int64_t looked_at, look_cost;
};

void family_start(struct family *family, pid_t head);

/* The nanoseconds until the next look is due, which may be negative. Looks are far rarer outside a window. */
int64_t family_time_to_look(const struct family *family, bool is_in_window);
/* `adopt` hears of each new descendant once, and says whether its children count. */
void family_look(struct family *family, bool (*adopt)(pid_t pid));
