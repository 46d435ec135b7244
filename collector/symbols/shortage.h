/* shortage.h: tells the failures that pass by themselves from those that a debug file would cause again. */
#pragma once

#include <errno.h>
#include <stdbool.h>

static inline bool is_shortage(int code) {
    return code == EAGAIN || code == ENOMEM || code == EMFILE || code == ENFILE;
}
