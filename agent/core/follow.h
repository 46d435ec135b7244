/* follow.h: takes podprof along into each program that the app runs.
 *
 * The agent leaves LD_PRELOAD as it starts, so the app sees the environment that it would have had. For each new
 * program it chooses again: a dynamic one gets the agent back, a static or Go one is started through the launcher, and
 * one whose loader would refuse the agent gets neither. All but the first function are safe after vfork. */
#pragma once

#include <stdbool.h>

#include "agent/exec/program.h"

#pragma GCC visibility push(hidden)

/* Once, as the agent starts. `library` is its path as the loader has it, and must last. */
void follow_start(const char *library);

/* What the app has asked for. */
struct new_program {
    const char *name;
    int folder;        /* as for execveat */
    bool is_searched;  /* in PATH, unless the name has a slash */
    bool is_only_seen; /* the call takes more than a path, so the launcher cannot stand in */
    char *const *arguments, *const *variables;

    /* The app's own call, with these variables; and the same for another program, by its path. Each returns 0 or an
     * errno, and `context` is theirs. */
    int (*start)(const struct new_program *program, char *const *variables);
    int (*start_other)(const struct new_program *program, const char *path, char *const *arguments,
                       char *const *variables);
    const void *context;
};

/* Returns what `start` does. */
int follow_into(const struct new_program *program);

/* For system and popen, which take no environment. Returns what `run` does for the command, or for one that means the
 * same. */
long follow_into_shell(const char *command, long (*run)(const char *command, long context), long context);

#pragma GCC visibility pop
