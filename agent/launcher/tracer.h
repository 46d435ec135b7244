/* tracer.h: stops one thread for a moment with ptrace. The helper may die between any two steps and leave the app
 * as it was: it changes no memory, takes no signal away, and the kernel lets a dead tracer's threads go. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "agent/arch/tracee.h"

struct stop {
    pid_t thread;
    int signal;              /* one that was on its way to the thread, or 0 */
    bool ended;              /* the thread has, and there is nothing to resume */
    bool is_for_job_control; /* the whole process is stopping */
    bool in_call;            /* it is in a system call */
    bool in_sleep;           /* it is in a call whose purpose is to wait */
    bool was_woken;          /* it had gone to sleep, and the stop woke it */
    struct tracee_registers registers;
};

enum stop_result { STOP_FOUND, STOP_NOT_YET, STOP_NONE_ASKED };

/* Around each window. Between them SIGALRM is the tracer's, and may cut a wait short. */
void tracer_begin(void);
void tracer_end(void);
/* In a new helper, which has its parent's windows but not its timer. */
void tracer_forget(void);

/* Returns 0 or an errno. SIGCHLD follows when the thread has stopped. */
int tracer_ask_to_stop(pid_t thread);
/* Does nothing to a thread that has not been asked, or has been let go since. */
void tracer_ask_again(pid_t thread);
/* Never waits. Resume each stop before asking for the next. */
enum stop_result tracer_next_stop(struct stop *stop);
void tracer_resume(const struct stop *stop);
