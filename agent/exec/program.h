/* program.h: looks at a program before it is run, to choose podprof's way into it. The agent's hooks and the launcher
 * share it. It keeps no descriptor, leaves errno alone, and is safe after vfork. */
#pragma once

#include <stdbool.h>

enum program_kind {
    PROGRAM_UNKNOWN, /* missing or unreadable, or a format that only the kernel knows */
    PROGRAM_DYNAMIC, /* it loads the agent */
    PROGRAM_STATIC,
    PROGRAM_GO,         /* a dynamic one: it can load the agent, which must leave it alone */
    PROGRAM_OTHER_LIBC, /* its loader would refuse the agent, and say so */
    PROGRAM_FOREIGN,    /* so would this one's, which is for another architecture or word size */
};

static inline bool program_refuses_agent(enum program_kind kind) {
    return kind == PROGRAM_OTHER_LIBC || kind == PROGRAM_FOREIGN;
}

static inline bool program_needs_launcher(enum program_kind kind) {
    return kind == PROGRAM_STATIC || kind == PROGRAM_GO || kind == PROGRAM_OTHER_LIBC;
}

/* Hooks run on small stacks. A program with a longer path is unknown. */
enum { PROGRAM_PATH_BYTES = 512 };

/* The file that execvp would run. `folders` is the value of PATH, or NULL. */
bool program_find(const char *name, const char *folders, char path[PROGRAM_PATH_BYTES]);

/* Of a script, its interpreter's. `folder` and `path` are as for execveat. */
enum program_kind program_examine(int folder, const char *path);

/* Whether it is setuid or setgid, or has file capabilities. */
bool program_is_privileged(const char *path);
