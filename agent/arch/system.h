/* system.h: system calls made directly. Unlike libc's they leave errno alone, are no cancellation points, and cannot
 * be interposed, so they are safe in signal handlers and inside other hooks. A failure is minus its errno. */
#pragma once

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#include "agent/arch/arch.h"

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f);
#include ARCH_FILE(system.h)

#define system_call_padded(number, a, b, c, d, e, f, ...)                                                              \
    system_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* system_call(SYS_close, fd) */
#define system_call(...) system_call_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* NULL on failure. */
static inline void *system_map(void *address, size_t size, int protection, int flags, long fd) {
    long result = system_call(SYS_mmap, address, size, protection, flags, fd, 0);
    return (unsigned long)result > -4096UL ? NULL : (void *)result;
}

/* Sleeps while *word is `value`; for ever if `nanoseconds` is negative. Works across processes. */
static inline long futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds) {
    struct timespec limit = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    return system_call(SYS_futex, word, FUTEX_WAIT, value, nanoseconds < 0 ? NULL : &limit);
}

static inline void futex_wake(_Atomic uint32_t *word) {
    system_call(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}
