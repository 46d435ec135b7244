/* beneath.h: opens a path of another container's, whose links cannot be trusted. */
#pragma once

#include "common/error.h"

/* Opens a regular file for reading, with `root_fd` as its "/". No link leads outside, and it never blocks. */
int open_beneath(int root_fd, const char *path, struct error *err);
