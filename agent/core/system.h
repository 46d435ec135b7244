/* system.h: system calls made directly. Unlike libc's they leave errno alone, are no cancellation points, and cannot
 * be interposed, so they are safe in signal handlers and inside other hooks. A failure is minus its errno. */
#pragma once

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                     x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#else
#error "podprof runs on x86-64 and arm64"
#endif
}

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
