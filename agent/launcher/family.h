/* family.h: finds the descendants of a program that has no agent to follow them, and among them those that work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { FAMILY_MAX_MEMBERS = 256 };

struct family {
    struct member {
        pid_t pid;
        bool is_settled;           /* it needs no helper, or has one */
    } members[FAMILY_MAX_MEMBERS]; /* those with no agent; the first is the program itself */
    size_t count;
    /* Ids are given out in turn. Those up to the first have been examined, and those up to the second will be next
     * time: by then a new process has run its exec, and a brief one has gone. */
    pid_t examined_to, noticed_to;
    int64_t looked_at, look_cost;
    int64_t owed; /* CPU time of looks that no rest has made up for yet */
};

/* Gives the process a helper if it needs one. False if that must be tried again. */
typedef bool family_adopter(pid_t pid);

void family_start(struct family *family, pid_t head);

/* The nanoseconds until the next look is due, which may be negative. Looks are far rarer outside a window. */
int64_t family_time_to_look(const struct family *family, bool is_in_window);
/* Only a member that has used some CPU time is adopted, so that a supervisor's idle ones leave the seats free. */
void family_look(struct family *family, family_adopter *adopt);
/* Adopts every member, however new or idle. */
void family_look_for_last_time(struct family *family, family_adopter *adopt);
