/* claims.h: takes the locks that agent/exec/helpers.h describes, through a descriptor of the control file. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Holds a seat for as long as the descriptor is open, in this process or in a child. False if none is free. */
bool claims_take_seat(int fd);

/* It lasts until the process closes any descriptor of that file, as control_map does. */
void claims_take(int fd, pid_t pid);
