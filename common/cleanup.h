/* cleanup.h: lets a scope release what it owns. Initialise an AUTO variable where it is declared. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Hands an AUTO pointer or descriptor over to a new owner. */
#define TAKE(pointer)                                                                                                  \
    ({                                                                                                                 \
        __auto_type taken_ = (pointer);                                                                                \
        (pointer) = NULL;                                                                                              \
        taken_;                                                                                                        \
    })
#define TAKE_FD(fd)                                                                                                    \
    ({                                                                                                                 \
        int taken_ = (fd);                                                                                             \
        (fd) = -1;                                                                                                     \
        taken_;                                                                                                        \
    })

/* For any pointer from malloc. */
static inline void release_memory(void *variable) {
    free(*(void **)variable);
}

static inline void release_fd(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

static inline void release_file(FILE **file) {
    if (*file)
        fclose(*file);
}
