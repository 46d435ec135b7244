/* command.h: the command that the launcher is to run, which is not the one it was given if the pod's image has been
 * changed in place. contract/image_record.h tells how it learns of that. */
#pragma once

/* Takes main's arguments, and returns them with the new image's words in place of the old one's. It also gives
 * LD_PRELOAD the new image's libraries, and takes the webhook's notes out of the environment. */
char **command_for_current_image(int *argc, char **argv);
