/* Hash tables of growing size lie end to end, and an object goes in the first that has a place for it. So nothing ever
 * moves, and a process touches only as many pages as its tasks need. */
#include "agent/runtimes/python/tasks/table.h"

#include "agent/core/room.h"
#include "agent/core/thread.h"

enum { FIRST_BITS = 9, BITS_PER_LEVEL = 2, LEVELS = 6, TRIES = 4 };

static struct task_entry *entries;
static _Atomic unsigned counts[LEVELS];

static unsigned size_of(unsigned level) {
    return 1U << (FIRST_BITS + level * BITS_PER_LEVEL);
}

static unsigned start_of(unsigned level) {
    return (size_of(level) - size_of(0)) / ((1U << BITS_PER_LEVEL) - 1);
}

static struct task_entry *first_try(uintptr_t object, unsigned level) {
    unsigned place = scramble(object) >> (64 - FIRST_BITS - level * BITS_PER_LEVEL);
    return &entries[start_of(level) + place / TRIES * TRIES];
}

bool task_table_start(void) {
    entries = entries ?: room_map(start_of(LEVELS) * sizeof *entries);
    return entries;
}

bool task_table_add(uintptr_t object, bool is_greenlet) {
    for (unsigned level = 0; level < LEVELS; level++) {
        for (struct task_entry *first = first_try(object, level), *entry = first; entry < first + TRIES; entry++) {
            uintptr_t none = 0;
            if (entry->object || !atomic_compare_exchange_strong(&entry->object, &none, object))
                continue;
            entry->waiter = entry->waiter_frame = entry->child = 0;
            entry->is_greenlet = is_greenlet;
            counts[level]++;
            return true;
        }
    }
    return false;
}

static struct task_entry *find(uintptr_t object, unsigned *level) {
    for (*level = 0; object && *level < LEVELS; ++*level) {
        struct task_entry *first = first_try(object, *level);
        for (struct task_entry *entry = first; counts[*level] && entry < first + TRIES; entry++)
            if (entry->object == object)
                return entry;
    }
    return NULL;
}

struct task_entry *task_table_find(uintptr_t object) {
    return find(object, &(unsigned){0});
}

void task_table_remove(uintptr_t object) {
    unsigned level;
    struct task_entry *entry = find(object, &level);
    if (!entry)
        return;
    entry->object = 0;
    counts[level]--;
}

struct task_choice task_table_choose(unsigned most, uint64_t random) {
    unsigned count = 0;
    for (unsigned level = 0; level < LEVELS; level++)
        count += counts[level];
    unsigned step = count <= most ? 1 : count / most | 1; /* odd, as the first of a group's places is the fullest */
    return (struct task_choice){.step = step, .next = random % step};
}

struct task_entry *task_table_next(struct task_choice *choice) {
    for (; choice->level < LEVELS; choice->level++) {
        unsigned end = start_of(choice->level + 1);
        if (!counts[choice->level] && choice->next < end)
            choice->next += (end - choice->next + choice->step - 1) / choice->step * choice->step;
        while (choice->next < end) {
            struct task_entry *entry = &entries[choice->next];
            choice->next += choice->step;
            if (entry->object)
                return entry;
        }
    }
    return NULL;
}
