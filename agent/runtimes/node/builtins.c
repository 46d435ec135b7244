#include "agent/runtimes/node/builtins.h"

#include <link.h>
#include <string.h>

#include "agent/core/link.h"
#include "agent/unwind/unwind.h"

enum { ALIGNMENT = 32, COMPARED_BYTES = 256, COPY_SLACK_BYTES = 256 * 1024 };

struct v8_range v8_builtins;

struct unwind_index { /* .eh_frame_hdr, as every linker writes it */
    uint8_t version, frame_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t start, data;
    } functions[];
};

static const struct unwind_index *unwind_index_of(const void *code) {
    struct link_object object;
    if (!link_object_at(code, &object))
        return NULL;
    const ElfW(Phdr) *headers = object.program_headers;
    for (unsigned i = 0; i < object.header_count; i++) {
        const struct unwind_index *index = (const void *)(object.bias + headers[i].p_vaddr);
        if (headers[i].p_type == PT_GNU_EH_FRAME && index->count_encoding == 0x03 && index->entry_encoding == 0x3b)
            return index;
    }
    return NULL;
}

/* The twin of `known` between two addresses, at a multiple of `step`. */
static struct v8_range find_twin(struct v8_range known, uintptr_t low, uintptr_t high, size_t step) {
    struct prober prober = {0};
    for (uintptr_t at = low - low % step; at + known.size <= high; at += step)
        if (memory_readable(&prober, at, COMPARED_BYTES) &&
            memcmp((const void *)at, (const void *)known.start, COMPARED_BYTES) == 0)
            return (struct v8_range){at, known.size};
    return (struct v8_range){0};
}

/* It lies in a gap between the functions that have unwind data. */
static struct v8_range find_original(struct v8_range copy, const void *v8_function) {
    const struct unwind_index *index = unwind_index_of(v8_function);
    for (uint32_t i = 1; index && i < index->count; i++) {
        uintptr_t low = (uintptr_t)index + (uintptr_t)index->functions[i - 1].start;
        uintptr_t high = (uintptr_t)index + (uintptr_t)index->functions[i].start;
        struct v8_range found = high - low < copy.size ? (struct v8_range){0} : find_twin(copy, low, high, ALIGNMENT);
        if (found.size)
            return found;
    }
    return copy;
}

struct v8_range v8_builtins_find(struct v8_range told, struct v8_range code, const void *v8_function) {
    static atomic_flag found;
    bool is_copy = v8_range_holds(code, told.start);
    if (!atomic_flag_test_and_set(&found)) {
        v8_builtins = is_copy ? find_original(told, v8_function) : told;
        unwind_stop_in(v8_builtins.start, v8_builtins.start + v8_builtins.size);
        unwind_stop_outside_modules();
    }
    if (is_copy)
        return told;
    if (code.size < told.size + COPY_SLACK_BYTES)
        return (struct v8_range){0};
    uintptr_t end = code.start + code.size; /* where V8 puts the copy */
    return find_twin(told, end - told.size - COPY_SLACK_BYTES, end, PROBE_PAGE);
}
