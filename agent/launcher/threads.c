#include "agent/launcher/threads.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/enroll.h"

/* Reading an open file again is several times cheaper, but each holds a page of the container's memory. */
enum { MAX_OPEN_FDS = 512 };
enum { STAT_FIELD_OF_CPU = 39 };

bool threads_open(struct threads *threads, pid_t pid) {
    char path[32];
    format_number(path, "/proc/", (unsigned)pid, "/task");
    threads->count = threads->open_fds = threads->links = 0;
    threads->folder = opendir(path);
    if (!threads->folder)
        return false;
    threads->own_times_fd = open("/proc/self/schedstat", O_RDONLY);
    return true;
}

static void close_kept(struct threads *threads, int fd) {
    if (fd >= 0 && close(fd) == 0)
        threads->open_fds--;
}

static void close_files(struct threads *threads, const struct thread *thread) {
    close_kept(threads, thread->times_fd);
    close_kept(threads, thread->state_fd);
}

void threads_close(struct threads *threads) {
    while (threads->count)
        close_files(threads, &threads->all[--threads->count]);
    closedir(threads->folder);
    if (threads->own_times_fd >= 0)
        close(threads->own_times_fd);
}

static bool read_file(struct threads *threads, pid_t id, const char *name, int *kept_fd, char *text, size_t size) {
    int fd = *kept_fd;
    if (fd < 0) {
        char path[32];
        format_number(path, "", (unsigned)id, name);
        fd = openat(dirfd(threads->folder), path, O_RDONLY);
        if (fd < 0)
            return false;
        if (threads->open_fds < MAX_OPEN_FDS) {
            *kept_fd = fd;
            threads->open_fds++;
        }
    }
    ssize_t length = pread(fd, text, size - 1, 0);
    if (fd != *kept_fd)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool thread_read_times(struct threads *threads, struct thread *thread, struct thread_times *times) {
    char text[80], *at = text;
    if (!read_file(threads, thread->id, "/schedstat", &thread->times_fd, text, sizeof text))
        return false;
    times->ran = strtoull(at, &at, 10);
    times->waited = strtoull(at, &at, 10);
    times->turns = strtoull(at, &at, 10);
    return true;
}

uint64_t threads_own_wait(const struct threads *threads) {
    char text[80] = "";
    const char *second = pread(threads->own_times_fd, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    return second ? strtoull(second, NULL, 10) : 0;
}

static void read_state(struct threads *threads, struct thread *thread, int own_cpu) {
    char text[1024]; /* "ID (NAME) STATE", and the name may hold anything */
    if (!read_file(threads, thread->id, "/stat", &thread->state_fd, text, sizeof text)) {
        thread->runnable = false;
        threads->links = 0; /* it has ended, so the list is out of date */
        return;
    }
    const char *name = strchr(text, '('), *field = strrchr(text, ')');
    if (name && field > name)
        snprintf(thread->name, sizeof thread->name, "%.*s", (int)(field - name - 1), name + 1);
    thread->runnable = field && strncmp(field, ") R", 3) == 0;
    for (int number = 2; field && number < STAT_FIELD_OF_CPU; number++)
        field = strchr(field + 1, ' ');
    thread->shares_cpu = !field || strtol(field, NULL, 10) == own_cpu;
}

static int by_id(const void *left, const void *right) {
    return ((const struct thread *)left)->id - ((const struct thread *)right)->id;
}

static struct thread *find_among(struct threads *threads, size_t count, pid_t id) {
    return bsearch(&(struct thread){.id = id}, threads->all, count, sizeof *threads->all, by_id);
}

struct thread *threads_find(struct threads *threads, pid_t id) {
    return find_among(threads, threads->count, id);
}

static void list_threads(struct threads *threads) {
    size_t known = threads->count, kept = 0;
    rewinddir(threads->folder);
    for (const struct dirent *entry; (entry = readdir(threads->folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        struct thread *thread = find_among(threads, known, id);
        if (thread)
            thread->listed = true;
        else if (id > 0 && threads->count < MAX_THREADS)
            threads->all[threads->count++] = (struct thread){.id = id, .times_fd = -1, .state_fd = -1, .listed = true};
    }
    for (size_t i = 0; i < threads->count; i++) {
        struct thread thread = threads->all[i];
        if (thread.listed) {
            thread.listed = false;
            threads->all[kept++] = thread;
        } else {
            close_files(threads, &thread);
        }
    }
    threads->count = kept;
    qsort(threads->all, kept, sizeof *threads->all, by_id);
}

static void update_list(struct threads *threads) {
    struct stat status;
    if (fstat(dirfd(threads->folder), &status) != 0)
        return;
    bool links_count_threads = status.st_nlink > 2;
    if (links_count_threads && status.st_nlink == threads->links)
        return;
    threads->links = status.st_nlink;
    list_threads(threads);
}

/* The time on a CPU lags by up to a kernel tick, but a turn is counted as it begins. */
static bool may_have_run(const struct thread_times *before, const struct thread_times *now) {
    bool kernel_keeps_times = now->turns != 0;
    return !kernel_keeps_times || now->ran != before->ran || now->turns != before->turns;
}

void threads_poll(struct threads *threads) {
    update_list(threads);
    for (struct thread *thread = threads->all; thread < threads->all + threads->count; thread++) {
        if (thread->asked_to_stop)
            continue;
        struct thread_times times = {0};
        thread_read_times(threads, thread, &times);
        thread->runnable = may_have_run(&thread->times, &times);
        thread->times = times;
    }
    /* Only those that have run lately, and last of all, so that the answers are fresh. */
    int own_cpu = sched_getcpu();
    for (struct thread *thread = threads->all; thread < threads->all + threads->count; thread++)
        if (thread->runnable && !thread->asked_to_stop)
            read_state(threads, thread, own_cpu);
}
