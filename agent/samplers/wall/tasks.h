/* tasks.h: `wall` and `threads` for what waits without a thread: coroutines, greenlets and virtual threads. A runtime
 * knows how to find and read them. This decides when it does so and how many, and weighs what it finds. */
#pragma once

#include "agent/core/stack.h"

#pragma GCC visibility push(hidden)

struct task_look {
    struct segment *segment;
    unsigned most; /* tasks to read. Of more, choose about this many at random */
    uint64_t random;
    struct stack *stack; /* working space */
    /* private */
    enum record_type type;
    uint64_t amount_of_each;
};

/* Runs on the helper thread, beside the app's. */
typedef void task_reader(struct task_look *look);

/* Call outside signal handlers, when the runtime is known to have tasks. A process with one thread gets the helper. */
void tasks_follow(task_reader *read);
/* For an event loop that is about to wait with no helper, which leaves for a fork or a change of user. */
void tasks_keep_helper(void);

/* For a reader that cannot go on just now: waits a moment, and looks at the threads meanwhile. False if it must give
 * up. */
bool tasks_wait(struct task_look *look);

/* Records look->stack, under a root such as "[async task]", for a task that stands for that many. */
void tasks_add(struct task_look *look, uint64_t root, unsigned stands_for);

#pragma GCC visibility pop
