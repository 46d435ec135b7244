// Built together with split.go, this adds modes that spend their time in C.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

// Moves Go's own thread-local word away from its usual place.
static __thread volatile unsigned long state[4];

__attribute__((noinline)) static void work_in_c(void) {
    for (int i = 0; i < 20000000; i++)
        state[1] = state[1] * 3 + 1;
}

// Takes EINTR for a fault, as C code that expects no signal may.
static void wait_in_c(void) {
    static __thread int poller;
    struct epoll_event event;
    sigset_t all; // keeps out the signal that Go pre-empts with
    sigfillset(&all);
    poller = poller ?: epoll_create1(0);
    for (int i = 0; i < 100; i++) {
        for (int step = 0; step < 20000; step++)
            state[2] += step;
        if (epoll_pwait(poller, &event, 1, 1, &all) < 0 && errno == EINTR) {
            puts("EINTR");
            exit(1);
        }
    }
}
*/
import "C"

//go:noinline
func callC() { C.work_in_c() }

func init() {
	modes["c"] = callC
	modes["epoll"] = func() { C.wait_in_c() }
}
