/* claims.h: takes and reads the locks that agent/exec/helpers.h describes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A descriptor of the control file, or -1. To close any such descriptor ends the process's claim. */
int claims_open(const char *folder);

/* Holds a seat for as long as the descriptor is open, in this process or in a child. False if none is free. */
bool claims_take_seat(int fd);

void claims_take(int fd, pid_t pid);
/* The other helper that samples this process, or 0. */
pid_t claims_find_holder(int fd, pid_t pid);
