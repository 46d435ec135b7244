/* What the benchmarks run, under podprof and under each peer. All work is 32 different frames deep. */
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

static void (*job)(void);

// clang-format off
FRAME void level_0(void) { job(); NO_TAIL_CALL(); }
#define LEVEL(name, below, bytes) FRAME void name(void) { char room[bytes]; keep(room); below(); NO_TAIL_CALL(); }
#define FIVE(n, below) LEVEL(n##a, below, 8) LEVEL(n##b, n##a, 40) LEVEL(n##c, n##b, 90) LEVEL(n##d, n##c, 24) LEVEL(n, n##d, 150)
FIVE(level_5, level_0) FIVE(level_10, level_5) FIVE(level_15, level_10) FIVE(level_20, level_15) FIVE(level_25, level_20)
// clang-format on

/* With the job, the scene, main and libc's three, that makes 32. */
#define DEEP(name)                                                                                                     \
    FRAME void name(void) {                                                                                            \
        job = name##_job;                                                                                              \
        level_25();                                                                                                    \
        NO_TAIL_CALL();                                                                                                \
    }

    static int by_value(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static double median(double *values, size_t count) {
    CHECK(count > 10);
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

/* ---- The signal handler, which is wrapped past libc, where no profiler sees it ---- */

enum { MAX_SIGNALS = 4096 };
static struct {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags, restorer, mask;
} installed;
static double inside[MAX_SIGNALS];
static volatile size_t signals;

static void timed_handler(int signal, siginfo_t *info, void *context) {
    double start = seconds(CLOCK_MONOTONIC);
    installed.handler(signal, info, context);
    inside[signals % MAX_SIGNALS] = seconds(CLOCK_MONOTONIC) - start;
    signals++;
}

FRAME void handler_job(void) {
    int signal = getenv("CPUPROFILE") ? SIGPROF : SIGURG;
    CHECK(syscall(SYS_rt_sigaction, signal, NULL, &installed, 8) == 0 && installed.handler);
    __typeof__(installed) wrapped = installed;
    wrapped.handler = timed_handler;
    CHECK(syscall(SYS_rt_sigaction, signal, &wrapped, NULL, 8) == 0);
    while ((double)signals < amount)
        for (volatile int i = 0; i < 300; i++)
            continue;
    printf("%.9f\n", median(inside, signals));
}
DEEP(handler)

/* ---- Allocation and locks ---- */

/* The best round's nanoseconds for each 512 KiB, which is one sample. */
FRAME void allocate_job(void) {
    enum { PAIRS = 128 * 1000 };
    static void *ring[1024];
    double best = 1e9;
    for (int round = 0; round < 40; round++) {
        double start = seconds(CLOCK_THREAD_CPUTIME_ID);
        for (size_t i = 0; i < PAIRS; i++) {
            free(ring[i % 1024]);
            ring[i % 1024] = keep(malloc(4096));
        }
        double took = seconds(CLOCK_THREAD_CPUTIME_ID) - start;
        best = took < best ? took : best;
    }
    printf("%f\n", best * 1e6);
}
DEEP(allocate)

FRAME void tiny_pairs(void) {
    for (long i = 0; i < (long)amount; i++)
        free(keep(malloc(1)));
}

FRAME void lock_pairs(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (long i = 0; i < (long)amount; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

/* ---- Process start ---- */

FRAME void nothing(void) {
    free(keep(malloc(100)));
}

FRAME void footprint(void) {
    char line[200];
    long total = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0 || strncmp(line, "RssShmem:", 9) == 0)
            total += strtol(strchr(line, ':') + 1, NULL, 10);
    printf("%ld\n", total);
}

/* Takes turns between the environments in VARIANT_0, VARIANT_1..., and prints each one's least CPU time. */
FRAME void starts(void) {
    double least[] = {1, 1, 1};
    for (int turn = 0; turn < 3 * amount; turn++, nap(0.003)) {
        char name[16];
        snprintf(name, sizeof name, "VARIANT_%d", turn % 3);
        char *arguments[] = {"costs", "nothing", NULL}, *environment[] = {getenv(name), getenv("BOTH"), NULL};
        pid_t child;
        int status;
        struct rusage used;
        CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environment) == 0);
        CHECK(wait4(child, &status, 0, &used) == child && status == 0);
        double cpu = (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
        least[turn % 3] = cpu < least[turn % 3] ? cpu : least[turn % 3];
    }
    printf("[%f, %f, %f]\n", least[0], least[1], least[2]);
}

static char **command; /* the words after the amount */

FRAME void spawns(void) {
    double least = 1;
    for (int turn = 0; turn < amount; turn++, nap(0.003)) {
        pid_t child;
        int status;
        double began = seconds(CLOCK_MONOTONIC);
        CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        double took = seconds(CLOCK_MONOTONIC) - began;
        least = took < least ? took : least;
    }
    printf("%f\n", least);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {SCENE(handler),    SCENE(allocate), SCENE(tiny_pairs),
                                          SCENE(lock_pairs), SCENE(nothing),  SCENE(footprint),
                                          SCENE(starts),     SCENE(spawns),   {0}};
    command = argv + 3;
    int status = play(scenes, argc, argv);
    NO_TAIL_CALL();
    return status;
}
