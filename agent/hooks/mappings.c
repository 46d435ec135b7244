/* Counts the anonymous memory that the app maps for itself, where leaks hide from heap profilers; and keeps
 * unmapping apart from the helper's reads. They serve both, so every container has these hooks, whatever its types. */
#include <sys/mman.h>

#include "agent/hooks/hook.h"
#include "agent/samplers/heap/heap.h"
#include "agent/samplers/wall/wall.h"

static enum mapping_kind kind_of(size_t size, int protection, int flags) {
    enum { SMALLEST_ARENA = 256 << 20 };
    if (!(flags & MAP_ANONYMOUS) || flags & (MAP_STACK | MAP_GROWSDOWN))
        return MAPPING_NONE;
    if (protection & PROT_WRITE && !(flags & MAP_NORESERVE))
        return MAPPING_OF_BUFFER;
    return size < SMALLEST_ARENA ? MAPPING_RESERVED : MAPPING_ARENA;
}

__attribute__((noinline)) static void count_mapping(const void *address, size_t size, enum mapping_kind kind) {
    if (kind != MAPPING_NONE && address != MAP_FAILED && heap_is_due(size))
        heap_sample_mapping(address, size, kind, REGISTERS_OF_CALLER());
}

#define UNMAPPING(call)                                                                                                \
    ({                                                                                                                 \
        wall_begin_unmapping();                                                                                        \
        __auto_type result_ = (call);                                                                                  \
        wall_end_unmapping();                                                                                          \
        result_;                                                                                                       \
    })

#define MAP_HOOK(name)                                                                                                 \
    HOOK(void *, name, void *wanted, size_t size, int protection, int flags, int fd, off_t offset) {                   \
        bool replaces = flags & MAP_FIXED;                                                                             \
        void *address = replaces ? UNMAPPING(NEXT(name)(wanted, size, protection, flags, fd, offset))                  \
                                 : NEXT(name)(wanted, size, protection, flags, fd, offset);                            \
        if (replaces && address != MAP_FAILED)                                                                         \
            heap_forget_mappings(address, size);                                                                       \
        enum mapping_kind kind = kind_of(size, protection, flags);                                                     \
        if (!heap_ignores_mapping(__builtin_return_address(0), kind))                                                  \
            count_mapping(address, size, kind);                                                                        \
        return address;                                                                                                \
    }
MAP_HOOK(mmap)
MAP_HOOK(mmap64)

HOOK(int, munmap, void *address, size_t size) {
    if ((uintptr_t)address % PROBE_PAGE == 0)
        heap_forget_mappings(address, size); /* first, as another thread may be given the range at once */
    return UNMAPPING(NEXT(munmap)(address, size));
}

HOOK(int, dlclose, void *library) {
    return UNMAPPING(NEXT(dlclose)(library));
}

HOOK(void *, mremap, void *old, size_t old_size, size_t size, int flags, void *wanted) {
    enum mapping_kind kind = heap_forget_mappings(old, old_size);
    void *address = UNMAPPING(NEXT(mremap)(old, old_size, size, flags, wanted));
    if (address != MAP_FAILED && flags & MREMAP_FIXED)
        heap_forget_mappings(address, size);
    if (address != MAP_FAILED)
        count_mapping(address, size, kind);
    else
        count_mapping(old, old_size, kind); /* it is still there */
    return address;
}
