/* flag.h: reads a boolean as people type it: true, yes, y, on, 1, enabled and their opposites, in any letter case. */
#pragma once

#include <stdbool.h>

/* Ignores white space around it. Leaves *flag alone, and returns false, for anything else. */
bool flag_parse(const char *text, bool *flag);
