/* helper.h: the process that the launcher leaves behind. It enrolls the app with the sidecar, sleeps until a CPU
 * window opens, and ends with the app. */
#pragma once

#include "agent/launcher/program.h"

/* Call it with every signal blocked. `exec_fd` reaches its end once the app has been exec'd. */
_Noreturn void helper_run(const char *folder, pid_t app, int exec_fd, struct go_program *program);
