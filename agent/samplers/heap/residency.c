#include "agent/samplers/heap/residency.h"

#include <sys/auxv.h>
#include <sys/param.h>

#include "agent/arch/gvisor.h"
#include "agent/core/room.h"

enum { PAGES_AT_ONCE = 4096 };

LARGE_TABLE(unsigned char, pages, PAGES_AT_ONCE);
static uintptr_t known_start, known_end, walk_end;

static uintptr_t page_bytes(void) {
    return getauxval(AT_PAGESZ);
}

bool residency_is_told(void) {
    static enum { UNTRIED, IS_TOLD, IS_NOT } verdict;
    if (verdict == UNTRIED) {
        unsigned char answer;
        verdict = !kernel_is_gvisor() && system_call(SYS_mincore, pages, 1, &answer) == 0 ? IS_TOLD : IS_NOT;
    }
    return verdict == IS_TOLD && !system_call_is_forbidden(SYS_mincore);
}

void residency_begin(uintptr_t end) {
    known_start = known_end = 0;
    walk_end = end;
}

static uint64_t count_resident(const unsigned char *answers, size_t count) {
    const uint64_t low_bits = UINT64_MAX / UINT8_MAX;
    uint64_t resident = 0;
    size_t at = 0;
    for (uint64_t eight; at + sizeof eight <= count; at += sizeof eight) {
        memcpy(&eight, answers + at, sizeof eight);
        resident += (eight & low_bits) * low_bits >> 56;
    }
    for (; at < count; at++)
        resident += answers[at] & 1;
    return resident;
}

int64_t resident_bytes(uintptr_t start, uintptr_t end) {
    uintptr_t page = page_bytes();
    uint64_t resident = 0;
    for (; start < end; start = known_end) {
        if (start < known_start || start >= known_end) {
            known_start = start;
            known_end = MIN(start + PAGES_AT_ONCE * page, walk_end);
            if (system_call(SYS_mincore, known_start, known_end - known_start, pages) != 0)
                return -1;
        }
        resident += count_resident(&pages[(start - known_start) / page], howmany(MIN(end, known_end) - start, page));
    }
    return (int64_t)(resident * page);
}
