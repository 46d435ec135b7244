/* hand_over.h: gives the sidecar a loaded library that it could not open by its path. Signal-safe; never blocks. */
#pragma once

#include <stddef.h>

/* For one that the app is about to delete. The arguments are unlinkat's. */
void hand_over_file(int folder_fd, const char *path);
/* For a library's path, which is /proc/self/fd/N if it was loaded from a file in memory. */
void hand_over_if_in_memory(const char *path, size_t length);
