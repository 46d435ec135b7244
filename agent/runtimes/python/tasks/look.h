/* look.h: reads the stacks of waiting tasks and greenlets, on the helper thread, while the app runs on. */
#pragma once

#include "agent/samplers/wall/tasks.h"

#pragma GCC visibility push(hidden)

/* The caller sets this before it adds a task to the table. */
extern size_t python_task_size;

void python_find_task_types(void);
task_reader python_look_at_tasks;

#pragma GCC visibility pop
