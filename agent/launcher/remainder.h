/* remainder.h: finishes a system call that a stop has cut short.
 *
 * To the kernel a stop is a signal, so a large write to a pipe returns with part of its bytes written. Go code expects
 * that. A C program with no signal handlers need not, and would lose the rest. So the thread is made to call again for
 * what is left, and is then given its registers back, with the sum as the result.
 *
 * Meanwhile the thread stays traced, for as long as the call blocks, and each of its stops must come here. */
#pragma once

#include "agent/launcher/app.h"
#include "agent/launcher/tracer.h"

/* For any other stop, in place of tracer_resume. False if the call is whole, and the thread still to be resumed. */
bool remainder_begin(const struct app *app, const struct stop *stop);
/* False if the stop is not of such a thread. */
bool remainder_continue(const struct app *app, const struct stop *stop);

/* The registers of such a thread, as its own code left them; NULL for any other. */
const struct tracee_registers *remainder_registers(pid_t thread);
bool remainders_are_open(void);
/* When no thread is traced. An exec ends a process's first thread with no word to its tracer. */
void remainders_forget(void);
