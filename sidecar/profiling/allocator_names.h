/* allocator_names.h: knows the functions by which a program enters an allocator that is linked into it. */
#pragma once

#include <stdbool.h>

bool name_is_of_allocator(const char *function);
