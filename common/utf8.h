/* utf8.h: checks and mends text that came from outside. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How many of the first bytes are well-formed UTF-8. */
size_t utf8_valid_prefix(const char *text, size_t length);
/* Overwrites each ill-formed byte with '?'. */
void utf8_mend(char *text, size_t length);
