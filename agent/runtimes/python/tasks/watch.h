/* watch.h: keeps table.h in step with the interpreter, by wrapping the making and the freeing of tasks and greenlets.
 */
#pragma once

__attribute__((visibility("hidden"))) void python_watch_tasks(void);
