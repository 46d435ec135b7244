/* system.h: system calls made directly. Unlike libc's they leave errno alone, are no cancellation points, and cannot
 * be interposed, so they are safe in signal handlers and inside other hooks. A failure is minus its errno. */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "agent/arch/arch.h"

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f);
#include ARCH_FILE(system.h)

/* Where this thread notes the call that it is in, for the fuse (CALL_MARKS in contract/protocol.h); or NULL. */
__attribute__((weak, visibility("hidden"))) __thread _Atomic uint16_t *system_call_mark;

/* A kill from outside would too often find a thread in one of these. No filter forbids them anyway. */
static inline bool system_call_is_slow(long number) {
    return number == SYS_futex || number == SYS_mmap || number == SYS_mremap || number == SYS_munmap ||
           number == SYS_mprotect || number == SYS_madvise || number == SYS_sched_yield || number == SYS_sendmsg;
}

/* A bit for each call that could kill the process. Such a call is not made, and fails with EPERM. */
enum { SYSTEM_CALL_WORDS = 8 };
__attribute__((weak, visibility("hidden"))) _Atomic uint64_t system_calls_forbidden[SYSTEM_CALL_WORDS];

static inline bool system_call_is_forbidden(long number) {
    return atomic_load_explicit(&system_calls_forbidden[number / 64], memory_order_relaxed) >> number % 64 & 1;
}

static inline void system_call_forbid(long number) {
    system_calls_forbidden[number / 64] |= UINT64_C(1) << number % 64;
}

static inline void system_calls_forbid_all(void) {
    for (size_t word = 0; word < SYSTEM_CALL_WORDS; word++)
        system_calls_forbidden[word] = UINT64_MAX;
}

static inline long system_call_checked(long number, long a, long b, long c, long d, long e, long f) {
    if (__builtin_expect(system_call_is_forbidden(number), 0))
        return -EPERM;
    _Atomic uint16_t *mark = system_call_is_slow(number) ? NULL : system_call_mark;
    if (mark)
        atomic_store_explicit(mark, number + 1, memory_order_relaxed);
    long result = system_call6(number, a, b, c, d, e, f);
    if (mark)
        atomic_store_explicit(mark, 0, memory_order_relaxed);
    return result;
}

#define system_call_padded(number, a, b, c, d, e, f, ...)                                                              \
    system_call_checked(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* system_call(SYS_close, fd) */
#define system_call(...) system_call_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool system_call_has_failed(long result) {
    return (unsigned long)result > -4096UL;
}

static inline void *address_or_null(long result) {
    return system_call_has_failed(result) ? NULL : (void *)result;
}

/* NULL on failure. */
static inline void *system_map(void *address, size_t size, int protection, int flags, long fd) {
    return address_or_null(system_call(SYS_mmap, address, size, protection, flags, fd, 0));
}

/* After mlockall(MCL_FUTURE) a new mapping is filled, and counts as locked. One that grows from an unlocked page is
 * neither. It can be read and written. */
static inline void *system_map_unlocked(size_t size, int flags, long fd) {
    void *page = system_map(NULL, 1, PROT_READ | PROT_WRITE, flags, fd);
    if (!page)
        return NULL;
    system_call(SYS_munlock, page, 1);
    void *whole = address_or_null(system_call(SYS_mremap, page, 1, size, MREMAP_MAYMOVE));
    if (!whole)
        system_call(SYS_munmap, page, 1);
    return whole;
}

/* Sleeps while *word is `value`; for ever if `nanoseconds` is negative. Works across processes. */
static inline long futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds) {
    struct timespec limit = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    return system_call(SYS_futex, word, FUTEX_WAIT, value, nanoseconds < 0 ? NULL : &limit);
}

static inline void futex_sleep(int64_t nanoseconds) {
    _Atomic uint32_t never_woken = 0;
    futex_wait(&never_woken, 0, nanoseconds);
}

static inline void futex_wake(_Atomic uint32_t *word) {
    system_call(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}
