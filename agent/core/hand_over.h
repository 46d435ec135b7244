/* hand_over.h: gives the sidecar a loaded library that it could not open by its path. Signal-safe; never blocks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For one that the app has just deleted. Borrows `path_fd`, which was opened with O_PATH before that. */
void hand_over_deleted(long path_fd);
/* For a library's path, which is /proc/self/fd/N if it was loaded from a file in memory. `header` is the address of its
 * ELF header. */
void hand_over_if_in_memory(const char *path, size_t length, uintptr_t header);
