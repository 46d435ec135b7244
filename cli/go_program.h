/* go_program.h: tells Go programs from others, since they need the launcher in place of the preloaded agent. */
#pragma once

#include <stdbool.h>

/* False too if the file cannot be read. */
bool go_is_program(const char *path);
