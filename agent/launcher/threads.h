/* threads.h: follows the app's threads through /proc, to find those on a CPU without disturbing the rest. */
#pragma once

#include <dirent.h>

#include "agent/launcher/app.h"
#include "contract/protocol.h"

/* A thread's schedstat. All zero where the kernel keeps none. */
struct thread_times {
    uint64_t ran, waited, turns; /* nanoseconds on a CPU, nanoseconds in line for one, and times it got one */
};

struct thread {
    pid_t id;
    int times_fd, state_fd; /* -1 until needed, or when too many are open */
    struct thread_times times;
    char name[KERNEL_NAME_BYTES]; /* when it was last found to have run */
    bool listed;                  /* only while the list is brought up to date */
    bool runnable;                /* at the last poll: on a CPU, or in line for one */
    bool shares_cpu;              /* with the helper, at that poll */
    int64_t asked_to_stop;        /* when the poll was that led to it, or 0 */
};

struct threads {
    DIR *folder;
    int own_times_fd;
    struct thread all[MAX_THREADS]; /* by id */
    size_t count, open_fds;
    nlink_t links; /* of the folder: two more than the app has threads */
};

bool threads_open(struct threads *threads, pid_t pid);
void threads_close(struct threads *threads);
/* Brings up to date the list, and each thread that has not been asked to stop. */
void threads_poll(struct threads *threads);
/* The nanoseconds that the helper itself has stood in line for a CPU. */
uint64_t threads_own_wait(const struct threads *threads);
struct thread *threads_find(struct threads *threads, pid_t id);
bool thread_read_times(struct threads *threads, struct thread *thread, struct thread_times *times);
