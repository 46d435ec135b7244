/* sandbox.h: fits the agent to a seccomp filter that the app is about to install, and that knows nothing of our calls.
 * The agent does without each call that the filter forbids, and stands down if it cannot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* `filter` is the app's pointer to a struct sock_fprog, and may be junk. */
void sandbox_before_filter(uintptr_t filter);
void sandbox_before_strict_mode(void);
/* The step before a filter. Code at `caller` that installs one by itself, past the hooks, shows no more than this. */
void sandbox_before_no_new_privileges(uintptr_t caller);

/* Whether this program, or a child that shared its memory, has installed one. */
bool sandbox_has_filter(void);
/* Whether this may be a child of vfork whose own filter forbids even the agent's plainest calls. */
bool sandbox_confines_child(void);
/* Whether a new program, which inherits the filter, must start with its agent off. Ask once for each exec. */
bool sandbox_forbids_new_agent(void);

#pragma GCC visibility pop
