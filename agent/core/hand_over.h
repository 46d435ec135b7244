/* hand_over.h: gives the sidecar a loaded library that it could not open by its path. Signal-safe; never blocks. */
#pragma once

#include <stddef.h>

/* For a file that the app is about to delete, as JNI loaders do once it is loaded. The arguments are unlinkat's. */
void hand_over_if_loaded(int folder_fd, const char *path);
/* For a library's path, which is /proc/self/fd/N if it was loaded from a file in memory. */
void hand_over_if_in_memory(const char *path, size_t length);
