/* proc.h: what /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_path {
    char text[48];
};

/* `file` starts with a slash. */
struct proc_path proc_path(pid_t pid, const char *file);
/* The start of a file, as a string. False if it is empty or cannot be read. */
bool proc_read(const char *path, char *text, size_t size);
/* Whether a line, or an entry that ends with another `separator`, passes the test. */
bool proc_has_entry(pid_t pid, const char *file, char separator, bool (*test)(const char *entry));
/* Whether these are one file, as two processes' namespaces may be. False if either cannot be seen. */
bool proc_is_same_file(const char *one, const char *other);

struct proc_status {
    char name[16];
    bool is_zombie; /* every thread has ended */
    bool is_fork;   /* it has not yet run a program of its own */
    pid_t parent;
    uint64_t started; /* tells it from a later process with its id */
    uint64_t stack_start, arguments_start, arguments_end;
};

bool proc_read_status(pid_t pid, struct proc_status *status);
/* False if it has more than one of either, as after setuid. */
bool proc_read_owner(pid_t pid, uid_t *user, gid_t *group);

/* kernel.yama.ptrace_scope 1: a process may be traced only by its ancestors, and by one that it names. */
bool yama_wants_a_named_tracer(void);
