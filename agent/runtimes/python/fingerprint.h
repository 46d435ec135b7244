/* fingerprint.h: a cheap hash of the Python frames in which the calling thread allocates, or waits. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

uint64_t python_fingerprint(void);
uint64_t python_whole_fingerprint(void);
/* Call when the interpreter may have unmapped memory. Signal-safe. */
void python_fingerprint_forget_pages(void);

#pragma GCC visibility pop
