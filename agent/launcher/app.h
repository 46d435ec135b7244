/* app.h: the process that the helper samples, and the code that it has mapped. */
#pragma once

#include <unistd.h>

#include "agent/arch/system.h"
#include "agent/launcher/program.h"

enum { APP_MAX_MODULES = 256 };

struct app_module {
    uint64_t start, end;
    uint64_t bias; /* an address less this is the file's own */
    uint32_t name; /* in the segment */
    bool is_program;
};

struct app {
    pid_t pid;
    int memory; /* its /proc/PID/mem: default seccomp refuses process_vm_readv */
    struct go_program *program;
    struct segment *segment;
    struct app_module modules[APP_MAX_MODULES];
    size_t module_count;
    int64_t modules_read_at;
    uint32_t generation; /* changes when what is known of its code no longer holds */
};

static inline int64_t clock_now(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* All of the bytes, or false. */
static inline bool app_read(const struct app *app, uint64_t address, void *out, size_t size) {
    return address && address <= INT64_MAX && pread(app->memory, out, size, (off_t)address) == (ssize_t)size;
}

/* NULL if the address is in no file's code. */
const struct app_module *modules_find(const struct app *app, uint64_t address);
/* Reads the app's mappings again, at most once a second. */
void modules_refresh(struct app *app);
/* For a new program or a new segment. */
void modules_forget(struct app *app);
