/* seccomp_filter.h: judges a filter that the app is about to install, which knows nothing of our system calls. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/* Whether the agent could get the app killed under it. The pointer may be junk. */
__attribute__((visibility("hidden"))) bool seccomp_filter_is_dangerous(const struct sock_fprog *program);
