/* crowd PROCESSES: starts that many idle processes, says so, and then works a little for ever. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

__attribute__((noinline)) static void work(void) {
    for (volatile int i = 0; i < 2000000; i++)
        continue;
}

int main(int argc, char **argv) {
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        pid_t child = fork();
        if (child < 0)
            return EXIT_FAILURE;
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            for (;;)
                pause();
        }
        usleep(2000); /* a process that finds the sidecar busy tries again only once it has work */
    }
    puts("all here");
    fflush(stdout);
    for (;;) {
        work();
        sleep(1);
    }
}
