/* app.h: the process that a helper samples, and the code that it has mapped. */
#pragma once

#include <unistd.h>

#include "agent/arch/system.h"
#include "agent/exec/program.h"
#include "agent/launcher/go/program.h"
#include "agent/launcher/proc.h"
#include "contract/protocol.h"

enum { APP_MAX_MODULES = 256 };

struct app_module {
    uint64_t start, end;
    uint64_t bias;   /* an address less this is the file's own */
    uint64_t header; /* the address of its ELF header */
    uint32_t name;   /* in the segment */
    bool is_program;
};

/* Start from {.pid, .memory = -1}. It must not be moved. */
struct app {
    pid_t pid;
    int memory; /* its /proc/PID/mem: default seccomp refuses process_vm_readv */
    struct proc_status status;
    enum program_kind kind;
    struct go_program go; /* has no bytes unless it is Go's */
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

/* Whether it has the agent, is switched off, or is in another container than the helper. */
bool process_is_not_ours_to_sample(pid_t pid);

/* Learns what the process runs now. Returns 0, or why it cannot be read: ENOENT or ESRCH while it is exiting or between
 * two programs, and ENOEXEC for a program of another architecture. */
int app_open(struct app *app);
void app_close(struct app *app);
/* Since app_open. */
bool app_has_execd(const struct app *app);

/* All of the bytes, or false. */
static inline bool app_read(const struct app *app, uint64_t address, void *out, size_t size) {
    return address && address <= INT64_MAX && pread(app->memory, out, size, (off_t)address) == (ssize_t)size;
}

/* 0 if it cannot be read. */
static inline uint64_t app_word(const struct app *app, uint64_t address) {
    uint64_t word;
    return app_read(app, address, &word, sizeof word) ? word : 0;
}

/* NULL if the address is in no file's code. */
const struct app_module *app_module_at(const struct app *app, uint64_t address);
/* Reads the app's mappings again, at most once a second. */
void app_refresh_modules(struct app *app);
/* For a new program or a new segment. */
void app_forget_modules(struct app *app);
