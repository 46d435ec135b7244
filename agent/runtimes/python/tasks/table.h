/* table.h: the tasks and greenlets that exist. The app's threads add and remove them, and the helper reads along with
 * no lock, so any address in an entry may be stale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

struct task_entry {
    _Atomic uintptr_t object;       /* 0 in a free entry */
    uintptr_t waiter, waiter_frame; /* the task that gathers this one, and its coroutine's frame that began to */
    uintptr_t child : 63;           /* one that this gathers, and that was lately unfinished */
    uintptr_t is_greenlet : 1;
};

/* False if there is no room for it. */
bool task_table_start(void);
/* False if the table is full. */
bool task_table_add(uintptr_t object, bool is_greenlet);
void task_table_remove(uintptr_t object);
/* NULL if it is not there. */
struct task_entry *task_table_find(uintptr_t object);

/* One entry in every `step`, from `next` on. */
struct task_choice {
    unsigned step, next, level;
};

/* Chooses about `most` entries, or all if there are no more. */
struct task_choice task_table_choose(unsigned most, uint64_t random);
/* NULL after the last. */
struct task_entry *task_table_next(struct task_choice *choice);

#pragma GCC visibility pop
