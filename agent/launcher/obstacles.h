/* obstacles.h: whether this process may have a helper as its child, with no harm to the app or its container. */
#pragma once

#include <stdbool.h>

/* NULL, or a sentence with the cause and the cure. */
const char *obstacle_to_helper(void);

/* These two are for a program that an app in a pod has started, which may be one of thousands. Its helper outlives it
 * for a moment, and so falls to the container's PID 1. */

/* Whether it descends from `kubectl exec` or a probe. */
bool is_visitor(void);
/* Whether earlier helpers lie there unreaped. */
bool helpers_pile_up(void);
