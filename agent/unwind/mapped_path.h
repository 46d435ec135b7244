/* mapped_path.h: asks the kernel which file is mapped at an address. It keeps no descriptor. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `start` is where the mapping begins. Writes an absolute path; or "" if there is none, or it does not fit. */
void mapped_path_find(uintptr_t start, char *path, size_t size);
