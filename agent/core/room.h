/* room.h: the agent's memory. The app's limits are the app's: under a limit on address space or data the agent keeps
 * to a small share, and none of its memory is ever locked. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Whether so much more would keep the agent within its share. */
bool room_is_left(size_t bytes);

/* Zeroed private memory, of which only touched pages cost anything. NULL if there is no room. */
void *room_map(size_t bytes);
void room_unmap(void *start, size_t bytes);
/* Counts a mapping that was made in another way. */
void room_note(const void *start, size_t bytes);
void room_note_library(void);

struct room_range {
    uintptr_t start, end;
};
/* The lowest of our mappings that ends after `address`. If there is none, both ends are UINTPTR_MAX. */
struct room_range room_after(uintptr_t address);

/* ---- Large tables. They are mapped at the start, so that an agent that stays off does not have them. ---- */

struct room_table {
    void *pointer; /* the address of the variable */
    size_t bytes;
};

/* Defines `name`, which points to `count` zeroed items from the start of a page while the agent is on. */
#define LARGE_TABLE(type, name, count)                                                                                 \
    static __typeof__(type) *(name);                                                                                   \
    static const struct room_table table_##name                                                                        \
        __attribute__((used, section("podprof_tables"), aligned(8))) = {&(name), sizeof(type) * (count)}

/* False if there is no room for them and for `spare` bytes more. */
bool room_map_tables(size_t spare);
void room_unmap_tables(void);

#pragma GCC visibility pop
