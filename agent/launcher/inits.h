/* inits.h: a static init loads no agent, so nothing of ours runs between its fork and its exec. Where Yama wants each
 * process to name its tracer, the launcher must therefore be in the init's arguments too. */
#pragma once

#include <stddef.h>

/* Where the command starts that tini, dumb-init or catatonit will run; 0 if the words are another program's, or if
 * their options leave a doubt. */
size_t init_command_position(char *const *words);
