/* layout.h: where this HotSpot keeps things, from the table that it exports for debuggers (VMStructs). */
#pragma once

#include <string.h>

#include "agent/core/agent.h"
#include "agent/unwind/memory.h"

#pragma GCC visibility push(hidden)

/* The table does not describe frames or the encoding of debug data, so a later release needs a look first. */
enum { JAVA_OLDEST = 8, JAVA_FIRST_WITH_VIRTUAL_THREADS = 21, JAVA_NEWEST = 25 };

#define ABSENT UINTPTR_MAX
#define WORD sizeof(uintptr_t)

/* Offsets of fields, addresses of statics and sizes of types. What this release lacks is ABSENT. */
extern struct java_layout {
    int version;

    uintptr_t major_version, call_stub_return;
    uintptr_t flags, flag_count, flag_bytes, flag_name, flag_address;

    uintptr_t only_heap, heaps, array_length, array_data;
    uintptr_t heap_memory, heap_map, heap_shift, space_low, space_high, space_limit, block_bytes, block_used;
    uintptr_t blob_name, blob_size, frame_size, frame_complete, code_begin, code_offset;
    uintptr_t data_offset, mutable_data, relocation_size;

    uintptr_t method, compile_id, stub_offset, original_pc, metadata_offset, immutable_data;
    uintptr_t scopes_begin, scopes_offset, sites_offset, dependencies_offset, site_bytes, site_pc, site_scope;

    uintptr_t body, interpreter_entry, body_bytes, body_pool, body_flags, body_code_size, body_name;
    uintptr_t pool_bytes, pool_class, pool_source, class_name, class_source, symbol_length, symbol_text;

    uintptr_t thread_anchor, os_thread, thread_id, running_id, anchor_sp, anchor_fp, anchor_pc, wrapper_anchor;

    uintptr_t mirror_class, class_fields, class_pool, instance_bytes, reference_base, reference_shift;
    uintptr_t class_base, class_shift, class_mirror, class_loader, loader_classes, next_class, thread_object;
    uintptr_t collected_heap, is_pausing, collections;

    struct java_z_layout {
        uintptr_t globals, stale_colours, moved_colours, offset_mask;
        uintptr_t heap, page_allocator, page_table, forwarding_table;
        uintptr_t page_start, page_shift, page_moves, page_bytes; /* of a page's forwarding */
    } z, old_z;
} java_layout;

/* False if the VM is not a HotSpot that we know. The VM need not have started. */
bool java_layout_learn(void);
/* A boolean -XX option; NULL if there is no such. */
bool *java_flag(const char *name);
bool java_flag_is_set(const char *name);

/* Checked reads, which give 0 for an address that cannot be read. */
#define DEFINE_PEEK(name, type)                                                                                        \
    static inline type name(struct prober *prober, uintptr_t address) {                                                \
        type value = 0;                                                                                                \
        if (memory_readable(prober, address, sizeof value))                                                            \
            memcpy(&value, (const void *)address, sizeof value);                                                       \
        return value;                                                                                                  \
    }
DEFINE_PEEK(peek_word, uintptr_t)
DEFINE_PEEK(peek_int, int32_t)
DEFINE_PEEK(peek_short, uint16_t)

/* For addresses that are known to be mapped. */
static inline uintptr_t word_at(uintptr_t address) {
    return *(const volatile uintptr_t *)address;
}

static inline int32_t int_at(uintptr_t address) {
    return *(const volatile int32_t *)address;
}

#pragma GCC visibility pop
