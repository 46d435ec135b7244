#include "agent/unwind/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

/* The kernel copies the signal set before it looks at the invalid `how`, and changes nothing. Default seccomp
 * profiles refuse process_vm_readv, but never this. */
static long probe(uintptr_t address) {
    return system_call(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t));
}

bool memory_probes_work(void) {
    enum { UNTRIED, THEY_WORK, THEY_DO_NOT };
    static _Atomic int verdict;
    if (atomic_load_explicit(&verdict, memory_order_relaxed) == UNTRIED)
        verdict = probe(sizeof(uint64_t)) == -EFAULT ? THEY_WORK : THEY_DO_NOT; /* the first page is never mapped */
    return atomic_load_explicit(&verdict, memory_order_relaxed) == THEY_WORK;
}

static bool page_is_readable(uintptr_t page) {
    return memory_probes_work() && probe(page * PROBE_PAGE) == -EINVAL;
}

bool memory_readable(struct prober *prober, uintptr_t address, size_t size) {
    if (address < PROBE_PAGE || address + size < address)
        return false;
    for (uintptr_t page = address / PROBE_PAGE; page * PROBE_PAGE < address + size; page++) {
        uintptr_t *known = &prober->pages[page % PROBES_KEPT];
        if (*known != page && !page_is_readable(page))
            return false;
        *known = page;
    }
    return true;
}

/* Not memcpy, which a sanitizer in the app would replace with one that objects to these addresses. */
__attribute__((no_sanitize("address"))) bool memory_read(struct prober *prober, uintptr_t address, void *out,
                                                         size_t size) {
    if (!memory_readable(prober, address, size))
        return false;
    size_t at = 0;
    for (; at + sizeof(any_word) <= size; at += sizeof(any_word))
        *(any_word *)((char *)out + at) = *(const volatile any_word *)(address + at);
    for (; at < size; at++)
        ((char *)out)[at] = *(const volatile char *)(address + at);
    return true;
}

int memory_open(void) {
    return (int)system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
}

size_t memory_string_length(struct prober *prober, uintptr_t address, size_t limit) {
    size_t length = 0;
    for (; length < limit; length++) {
        bool enters_page = length == 0 || (address + length) % PROBE_PAGE == 0;
        if (enters_page && !memory_readable(prober, address + length, 1))
            return 0;
        if (!*(const char *)(address + length))
            break;
    }
    return length;
}
