/* environment.h: reads and edits an environment without libc, whose functions an app may have replaced. A NULL one is
 * empty. Safe after vfork. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

size_t environment_count(char *const *variables);

/* The value of a "NAME=value" entry, if it has this name; else NULL. */
const char *entry_value(const char *entry, const char *name);
/* The first entry of that name, or NULL. */
const char *environment_value(char *const *variables, const char *name);

/* Whether the entry switches podprof off. */
bool entry_disables(const char *entry);
bool environment_disables(char *const *variables);

/* Takes the library whose path ends with `agent` out of this process's LD_PRELOAD. False if it was not there. */
bool environment_hide_agent(const char *agent);
