/* children.h: for the other hooks by which an app makes a child. */
#pragma once

#include <stdint.h>

#include "agent/hooks/hook.h"

#pragma GCC visibility push(hidden)

void children_before_clone(uint64_t flags);
/* execve or execveat */
long children_exec_by_number(long number, ANY_PARAMETERS);

#pragma GCC visibility pop
