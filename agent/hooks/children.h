/* children.h: for the other hooks by which an app makes a child. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

void children_before_clone(uint64_t flags);
void children_before_shell(void);

#pragma GCC visibility pop
