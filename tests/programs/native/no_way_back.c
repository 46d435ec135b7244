/* Works in a tiny frame just under libc's start. Built with no unwind data, and with no return to follow, it gives the
 * stack walker no way to its caller. */
#include <signal.h>
#include <sys/time.h>

#include "tests/programs/native/work.h"

/* With -DONLY_SPIN it is a library that has just this function, and with -DNO_SPIN the program for that library. */
int spin(void);
#ifndef NO_SPIN
__attribute__((noinline)) int spin(void) {
    for (;;)
        NO_TAIL_CALL();
}
#endif

#ifndef ONLY_SPIN
static void leave(int signal) {
    (void)signal;
    _exit(0);
}

/* Not in main, which would then have a frame. */
__attribute__((constructor)) static void leave_soon(void) {
    signal(SIGVTALRM, leave);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 300000}, NULL);
}

int main(void) {
    return spin();
}
#endif
