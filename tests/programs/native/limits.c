/* Uses up one of its limits, and prints how far it got. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

enum { MIB = 1 << 20 };

static void *stay(void *unused) {
    for (;;)
        pause();
    return unused;
}

static int start_threads(int most) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 65536);
    int count = 0;
    for (pthread_t thread; count < most && pthread_create(&thread, &attributes, stay, NULL) == 0;)
        count++;
    return count;
}

static void limit_to(int resource, rlim_t most) {
    CHECK(setrlimit(resource, &(struct rlimit){most, most}) == 0);
}

/* ---- Address space and data ---- */

static void mebibytes(void) {
    int count = 0;
    while (mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED)
        count++;
    printf("%d\n", count);
}

static void mebibytes_beside_threads(void) {
    CHECK(start_threads((int)amount) == (int)amount);
    mebibytes();
}

static void mebibytes_under_own_limit(void) {
    for (int i = 0; i < 40; i++)
        keep(malloc(100000));
    limit_to(RLIMIT_AS, 100UL * MIB);
    burn(0.1);
    for (int i = 0; i < 40; i++)
        free(keep(realloc(malloc(100000), 200000)));
    nap(0.001);
    mebibytes();
}

/* ---- Locked memory ---- */

static long kibibytes_of(const char *field) {
    static char text[8192];
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status && fread(text, 1, sizeof text - 1, status) > 0 && fclose(status) == 0 && strstr(text, field));
    return strtol(strstr(text, field) + strlen(field), NULL, 10);
}

static bool is_resident(void *page) {
    unsigned char is = 0;
    return mincore(page, 1, &is) == 0 && is;
}

static void *untouched_page(void) {
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void lock_and_tell(long (*lock)(int flags), int flags) {
    void *volatile block = malloc(1); /* the first makes the heap, and any library may be the first */
    free(block);
    start_threads((int)amount);
    void *before = untouched_page();
    int failure = lock(flags) == 0 ? 0 : errno;
    void *after = untouched_page();
    int threads = start_threads((int)amount);
    burn(0.1);
    printf("{\"errno\": %d, \"resident\": [%d, %d], \"threads\": %d, \"locked\": %ld, \"memory\": %ld}\n", failure,
           is_resident(before), is_resident(after), threads, kibibytes_of("VmLck:"), kibibytes_of("VmRSS:"));
}

static long lock_by_name(int flags) {
    return mlockall(flags);
}

static long lock_by_number(int flags) {
    return syscall(SYS_mlockall, flags);
}

static void locks_all(void) {
    lock_and_tell(lock_by_name, MCL_CURRENT | MCL_FUTURE);
}

static void locks_present(void) {
    lock_and_tell(lock_by_number, MCL_CURRENT);
}

static void locks_future(void) {
    lock_and_tell(lock_by_name, MCL_FUTURE);
}

static void locks_on_fault(void) {
    enum { ON_FAULT = 4 };
    lock_and_tell(lock_by_name, MCL_CURRENT | MCL_FUTURE | ON_FAULT);
}

static void locks_too_much(void) {
    CHECK(mmap(NULL, 16UL * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    locks_all();
}

/* ---- Pending signals and processes ---- */

static void timers(void) {
    start_threads((int)amount);
    nap(0.2);
    int count = 0;
    for (timer_t timer; timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0;)
        count++;
    printf("%d\n", count);
}

static void threads(void) {
    printf("%d\n", start_threads(1000));
}

static void forks(void) {
    start_threads(2);
    int count = 0;
    for (pid_t child; (child = fork()) >= 0; count++) /* each stays, as a zombie */
        if (child == 0)
            _exit(0);
    printf("%d\n", count);
    while (wait(NULL) > 0)
        continue;
}

static void spawns(void) {
    start_threads(2);
    int count = 0, status = 0;
    for (pid_t child; posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0;)
        count++;
    while (wait(&status) > 0)
        count -= status != 0; /* an old glibc tells of a failed exec only here */
    printf("%d\n", count);
}

/* ---- Memory itself ---- */

FRAME void *allocates_block(void) {
    return keep(malloc(64UL * MIB));
}

static void fails_to_realloc(void) {
    void *block = allocates_block();
    CHECK(block && !keep(realloc(block, (size_t)1 << 60)));
    if (amount > 1)
        free(block);
    nap(0.01);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(mebibytes),
        SCENE(mebibytes_beside_threads),
        SCENE(mebibytes_under_own_limit),
        SCENE(locks_all),
        SCENE(locks_present),
        SCENE(locks_future),
        SCENE(locks_on_fault),
        SCENE(locks_too_much),
        SCENE(timers),
        SCENE(threads),
        SCENE(forks),
        SCENE(spawns),
        SCENE(fails_to_realloc),
        {0},
    };
    setvbuf(stdout, NULL, _IONBF, 0); /* there may be no memory left for a buffer */
    return play(scenes, argc, argv);
}
