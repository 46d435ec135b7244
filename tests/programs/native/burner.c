/* burner SECONDS [HOW [COUNT]]: uses that much CPU time.
 *   stay       then waits to be killed
 *   blocked    with every signal blocked behind libc's back
 *   threads    in each of COUNT threads, in short bursts
 *   crowd      after it has made COUNT idle children
 *   NAME       under that name, and then stays */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double seconds;

static double used(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void burn_until(double end) {
    while (used() < end)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void *in_bursts(void *unused) {
    while (used() < seconds) {
        burn_until(used() + 0.005);
        usleep(200000 + (useconds_t)(random() % 200000));
    }
    return unused;
}

int main(int argc, char **argv) {
    const char *how = argc > 2 ? argv[2] : "";
    long count = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    seconds = strtod(argv[1], NULL);
    if (strcmp(how, "threads") == 0) {
        for (pthread_t thread; count-- > 1;)
            pthread_create(&thread, NULL, in_bursts, NULL);
        in_bursts(NULL);
        return 0;
    }
    if (strcmp(how, "blocked") == 0)
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
    else if (*how && !count && strcmp(how, "stay") != 0)
        prctl(PR_SET_NAME, how);
    while (count-- > 0)
        if (fork() == 0)
            return prctl(PR_SET_PDEATHSIG, SIGKILL) + pause();
    burn_until(used() + seconds);
    if (!*how || strcmp(how, "blocked") == 0)
        return 0;
    puts("burnt");
    return fflush(stdout) + pause();
}
