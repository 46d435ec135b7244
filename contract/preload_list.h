/* preload_list.h: the agent's place in a value of LD_PRELOAD, which the loader parts at colons and spaces. Taking the
 * agent out gives back exactly the value that it was put into. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Where the first library starts whose path ends with `ending`, or NULL. */
const char *preload_list_find(const char *list, const char *ending);

/* `library` points into a list. */
bool preload_list_is_sanitizer(const char *library);

/* `list` is NULL where the variable is unset. `out` needs room for both texts and two bytes more. */
void preload_list_add(char *out, const char *list, const char *agent);

/* `library` points into the list, and `out` may be the list. False if the variable should now be unset. */
bool preload_list_remove(char *out, const char *list, const char *library);
