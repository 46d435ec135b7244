/* Memory that is mapped and not allocated, and ways to end that are no kill. */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/programs/native/work.h"

#define MIB (1UL << 20)

static char *arena;

__attribute__((always_inline)) static inline char *map(size_t size, int protection, int flags) {
    char *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

FRAME char *untouched(void) {
    return keep(map(400 * MIB, PROT_READ | PROT_WRITE, 0));
}

FRAME char *buffer(void) {
    return keep(map(200 * MIB, PROT_READ | PROT_WRITE, 0));
}

FRAME char *opened_later(void) {
    char *memory = map(1024 * MIB, PROT_NONE, 0);
    CHECK(mprotect(memory, 60 * MIB, PROT_READ | PROT_WRITE) == 0);
    keep(memset(memory, 1, 60 * MIB));
    burn(0.2);
    return memory;
}

FRAME char *given_back(void) {
    char *memory = memset(map(100 * MIB, PROT_READ | PROT_WRITE, 0), 1, 100 * MIB);
    burn(0.1);
    CHECK(madvise(memory, 70 * MIB, MADV_DONTNEED) == 0);
    return keep(memory);
}

static void mappings(void) {
    untouched();
    memset(buffer(), 1, 80 * MIB);
    opened_later();
    given_back();
}

FRAME void reserve_arena(void) {
    arena = map(4096 * MIB, PROT_READ | PROT_WRITE, MAP_NORESERVE);
}

/* As a library fills a table: a MiB for every few milliseconds of work. It reads no clock, as a crowded machine would
 * then switch it out between the kernel's ticks, and it would miss its samples. */
__attribute__((always_inline)) static inline void fill(size_t mebibytes) {
    for (; mebibytes; mebibytes--, arena += MIB) {
        memset(arena, 1, MIB);
        for (volatile int step = 0; step < 4000000; step++)
            continue;
    }
}

FRAME void load_orders(void) {
    fill(300);
}

FRAME void load_prices(void) {
    fill(150);
}

FRAME void only_computes(void) {
    burn(0.5);
}

static void fills_arena(void) {
    reserve_arena();
    load_orders();
    only_computes();
    load_prices();
    only_computes();
}

static void *wait_for_input(void *unused) {
    CHECK(write(1, "\n", 1) == 1 && read(0, &(char){0}, 1) == 0);
    return unused;
}

/* It maps, and at once goes to sleep for good. */
static void maps_and_waits(void) {
    memset(buffer(), 1, 8 * MIB);
    wait_for_input(NULL);
}

static void maps_among_threads(void) {
    pthread_join(spawn(keep, NULL), NULL);
    maps_and_waits();
}

FRAME void holds(void) {
    keep(memset(malloc(64 * MIB), 1, 64 * MIB));
    NO_TAIL_CALL();
}

/* No hook sees the first two. */
static void hides(void) {
    keep(memset(sbrk(50 * MIB), 1, 50 * MIB));
    CHECK(posix_fallocate(open("/dev/shm/cache", O_CREAT | O_RDWR, 0600), 0, 30 * MIB) == 0);
    untouched();
    holds();
    for (;;)
        pause();
}

static sigjmp_buf timed_out;

static void time_out(int number) {
    siglongjmp(timed_out, number);
}

/* Its alarms come just as a wait begins, while the agent counts a large mapping. */
static void jumps_out_of_waits(void) {
    char *memory = map(256 * MIB, PROT_READ | PROT_WRITE, 0);
    madvise(memory, 256 * MIB, MADV_NOHUGEPAGE);
    memset(memory, 1, 256 * MIB);
    signal(SIGALRM, time_out);
    for (volatile int round = 0; round < 10; round++) {
        if (!sigsetjmp(timed_out, 1) && ualarm(40, 0) == 0)
            sleep(1);
        syscall(SYS_nanosleep, &(struct timespec){0, 250000000}, NULL);
    }
    munmap(memory, 256 * MIB);
    holds();
}

#define ENDING(name, call)                                                                                             \
    static void name(void) {                                                                                           \
        holds();                                                                                                       \
        call;                                                                                                          \
    }
ENDING(by_Exit, _Exit(0))
ENDING(by_quick_exit, quick_exit(0))
ENDING(by_daemon, CHECK(daemon(1, 1) == 0))
ENDING(by_exit_group, syscall(SYS_exit_group, 0))

FRAME void by_kill(void) {
    holds();
    raise(SIGKILL);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(mappings),       SCENE(jumps_out_of_waits), SCENE(hides),   SCENE(fills_arena),
        SCENE(maps_and_waits), SCENE(maps_among_threads), SCENE(by_Exit), SCENE(by_quick_exit),
        SCENE(by_daemon),      SCENE(by_exit_group),      SCENE(by_kill), {0}};
    return play(scenes, argc, argv);
}
