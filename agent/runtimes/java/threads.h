/* threads.h: finds the VM's record of a thread, which says where the thread last left Java code. */
#pragma once

#include "agent/core/thread.h"
#include "agent/runtimes/java/jvmti.h"
#include "agent/runtimes/java/layout.h"

#pragma GCC visibility push(hidden)

/* Call once, on a Java thread. Until then no thread has a record. */
void java_threads_learn(jni_env *env);
/* The thread's JavaThread, whose anchor is readable; or 0. Signal-safe. */
uintptr_t java_thread_of(struct prober *prober, struct thread *thread);

#pragma GCC visibility pop
