/* inits.h: static programs that only run the command in their arguments. Nothing of ours runs just before their exec,
 * unless the launcher is put into those arguments too.
 *
 * Each function returns where the command starts; 0 if the words are another program's, or leave a doubt. */
#pragma once

#include <stddef.h>

/* tini, dumb-init and catatonit. Yama may want their child to name its tracer. */
size_t init_command_position(char *const *words);

/* gosu and su-exec. A helper of their own would outlast them as root, where the app could not dismiss it. */
size_t user_changer_command_position(char *const *words);
