/* What the programs with known answers share. They measure by CPU time, so a busy machine does not change them. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own frame and name. */
#define FRAME __attribute__((noinline, used)) static
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                                    \
            _exit(99);                                                                                                 \
        }                                                                                                              \
    } while (0)

static inline double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((always_inline)) static inline void burn(double cpu_seconds) {
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + cpu_seconds; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

__attribute__((always_inline)) static inline void nap(double duration) {
    long nanoseconds = (long)(duration * 1e9);
    CHECK(nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL) == 0);
}

static inline pthread_t spawn(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline void *keep(void *address) {
    __asm__ volatile("" : : "r"(address) : "memory");
    return address;
}

/* Sends the bytes with that many copies of a descriptor. */
static inline long send_descriptor(int socket, const void *bytes, size_t size, int fd, size_t copies) {
    union {
        char room[CMSG_SPACE(64 * sizeof fd)];
        struct cmsghdr header;
    } rights = {{0}};
    rights.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(copies * sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    for (size_t i = 0; i < copies; i++)
        memcpy(rights.room + CMSG_LEN(i * sizeof fd), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_SPACE(copies * sizeof fd)};
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

struct scene {
    const char *name;
    void (*play)(void);
};
#define SCENE(name)                                                                                                    \
    { #name, name }

static double amount = 1; /* the second argument */

/* Plays the scene that the first argument names. */
static inline int play(const struct scene *scenes, int argc, char **argv) {
    if (argc > 2)
        amount = strtod(argv[2], NULL);
    while (scenes->name && (argc < 2 || strcmp(scenes->name, argv[1]) != 0))
        scenes++;
    CHECK(scenes->name);
    scenes->play();
    return 0;
}
