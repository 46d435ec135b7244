#include "agent/core/room.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "agent/arch/system.h"
#include "contract/protocol.h"

enum {
    SHARE = 64,                          /* we take at most one part in so many of a limit */
    MAX_MAPPINGS = 2 * MAX_THREADS + 64, /* a block for each thread, and perhaps a table of its runtime's */
};

/* A free one starts at 0. */
struct mapping {
    _Atomic uintptr_t start, end;
};

/* The first few are needed before the tables are mapped, and most processes have no more. */
static struct mapping first_mappings[16];
LARGE_TABLE(struct mapping, more_mappings, MAX_MAPPINGS);
static _Atomic size_t mapping_count, bytes_taken;

static struct mapping *mapping_at(size_t index) {
    const size_t first_count = sizeof first_mappings / sizeof *first_mappings;
    if (index < first_count)
        return &first_mappings[index];
    return more_mappings && index < MAX_MAPPINGS ? &more_mappings[index - first_count] : NULL;
}

static uintptr_t whole_pages(uintptr_t bytes) {
    return roundup(bytes, getauxval(AT_PAGESZ));
}

/* ---- The share ---- */

static uint64_t limit_on(int resource) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    system_call(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

bool room_is_left(size_t bytes) {
    uint64_t address_space = limit_on(RLIMIT_AS), data = limit_on(RLIMIT_DATA);
    return bytes_taken + bytes <= MIN(address_space, data) / SHARE;
}

/* ---- Mappings ---- */

void room_note(const void *start, size_t bytes) {
    bytes_taken += bytes;
    struct mapping *mapping;
    for (size_t index = 0; (mapping = mapping_at(index)); index++) {
        uintptr_t vacant = 0;
        if (mapping->start || !atomic_compare_exchange_strong(&mapping->start, &vacant, (uintptr_t)start))
            continue;
        mapping->end = whole_pages((uintptr_t)start + bytes);
        for (size_t count = mapping_count; count <= index;)
            atomic_compare_exchange_weak(&mapping_count, &count, index + 1);
        return;
    }
}

void room_note_library(void) {
    extern const char __ehdr_start[] __attribute__((visibility("hidden"))),
        _end[] __attribute__((visibility("hidden")));
    room_note(__ehdr_start, (size_t)(_end - __ehdr_start));
}

static void *map_and_note(size_t bytes) {
    void *start = system_map_unlocked(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (!start)
        return NULL;
    system_call(SYS_madvise, start, bytes, MADV_NOHUGEPAGE); /* or one touch could cost 2 MiB */
    room_note(start, bytes);
    return start;
}

void *room_map(size_t bytes) {
    return room_is_left(bytes) ? map_and_note(bytes) : NULL;
}

void room_unmap(void *start, size_t bytes) {
    struct mapping *mapping;
    for (size_t index = 0; index < mapping_count && (mapping = mapping_at(index)); index++) {
        if (mapping->start == (uintptr_t)start) {
            mapping->end = 0;
            mapping->start = 0;
        }
    }
    bytes_taken -= bytes;
    system_call(SYS_munmap, start, bytes);
}

struct room_range room_after(uintptr_t address) {
    struct room_range lowest = {UINTPTR_MAX, UINTPTR_MAX};
    const struct mapping *mapping;
    for (size_t index = 0; index < mapping_count && (mapping = mapping_at(index)); index++) {
        struct room_range seen = {mapping->start, mapping->end};
        if (seen.start && seen.end > address && seen.start < lowest.start)
            lowest = seen;
    }
    return lowest;
}

/* ---- The large tables, end to end in one mapping ---- */

extern const struct room_table __start_podprof_tables[] __attribute__((visibility("hidden")));
extern const struct room_table __stop_podprof_tables[] __attribute__((visibility("hidden")));

static char *all_tables;

/* Points each table into `memory`, or at nothing. Returns the size of them all. */
static size_t lay_out_tables(char *memory) {
    size_t bytes = 0;
    for (const struct room_table *table = __start_podprof_tables; table < __stop_podprof_tables; table++) {
        void *start = memory ? memory + bytes : NULL;
        memcpy(table->pointer, &start, sizeof start);
        bytes += whole_pages(table->bytes);
    }
    return bytes;
}

bool room_map_tables(size_t spare) {
    size_t bytes = lay_out_tables(NULL);
    all_tables = room_is_left(bytes + spare) ? map_and_note(bytes) : NULL;
    if (!all_tables)
        return false;
    system_call(SYS_madvise, all_tables, bytes, MADV_DONTDUMP);
    lay_out_tables(all_tables);
    return true;
}

void room_unmap_tables(void) {
    size_t bytes = lay_out_tables(NULL);
    if (all_tables)
        room_unmap(all_tables, bytes);
    all_tables = NULL;
}
