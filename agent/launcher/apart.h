/* apart.h: how a helper keeps out of the app's way, and how it ends. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "contract/protocol.h"

enum { APART_WAKING_SIGNAL = SIGUSR1 };

/* Lets go of all that was inherited, but for these two descriptors. Call it with every signal blocked. */
void apart_begin(int keep, int keep_too);

/* The helper then leaves as soon as this process, its parent, has ended. 0 undoes that. */
void apart_end_with(pid_t parent);
void apart_leave_if_orphaned(void);
/* Whether that signal has come since the last call. Anyone may have sent it. */
bool apart_was_dismissed(void);
/* The same, but the next call says so again. */
bool apart_dismissal_is_waiting(void);

/* An entry script often gives up root just before the app's exec, and root may not trace another user without
 * CAP_SYS_PTRACE. False if nothing has changed. */
bool apart_take_user_of(pid_t pid);

/* From now on the kernel marks the segment however the helper dies, and the sidecar then says so. NULL undoes that. */
void apart_leave_word_in(struct segment *segment);

_Noreturn void apart_leave(void);
