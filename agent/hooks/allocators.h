/* allocators.h: the hooks on malloc and its family. */
#pragma once

#include <stddef.h>

/* The hook on malloc, for the agent's own code to jump to. */
__attribute__((visibility("hidden"))) void *allocators_malloc(size_t size);
