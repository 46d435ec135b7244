/* Programs whose true profiles are known. Those that depend on the clock print what they measured, as JSON. */
#include <dlfcn.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "agent/arch/system.h"
#include "tests/programs/native/work.h"

enum { MIB = 1 << 20 };

static void print_cpu(void) {
    printf("{\"cpu\": %f}\n", seconds(CLOCK_PROCESS_CPUTIME_ID));
}

/* ---- CPU ---- */

// clang-format off
#define BURNER(name, share) FRAME void *name(void *unused) { burn(amount * (share)); return unused; }
BURNER(sixty, 0.6) BURNER(thirty, 0.3) BURNER(ten, 0.1)
    // clang-format on

    FRAME void split(void) {
    pthread_t threads[] = {spawn(sixty, NULL), spawn(thirty, NULL), spawn(ten, NULL)};
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    print_cpu();
}

/* Its timer's signal never arrives, as when a crowded machine lets it meet no tick. No hook sees this call. */
FRAME void *never_sampled(void *unused) {
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
    burn(amount);
    return unused;
}

FRAME void unticked(void) {
    pthread_t threads[] = {spawn(never_sampled, NULL), spawn(sixty, NULL)};
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

FRAME void *now_and_then(void *unused) {
    for (int turn = 0; turn < amount * 20; turn++) {
        burn(0.001);
        nap(0.049);
    }
    return unused;
}

/* Twenty threads, each busy 2% of the time. */
FRAME void quiet(void) {
    pthread_t threads[20];
    for (size_t i = 0; i < 20; i++, nap(0.0023))
        threads[i] = spawn(now_and_then, NULL);
    for (size_t i = 0; i < 20; i++)
        pthread_join(threads[i], NULL);
    print_cpu();
}

FRAME void *briefly(void *unused) {
    burn(0.02);
    return unused;
}

FRAME void short_threads(void) {
    for (int turn = 0; turn < amount * 50; turn++)
        pthread_join(spawn(briefly, NULL), NULL);
    print_cpu();
}

FRAME void blocks_everything(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_join(spawn(sixty, NULL), NULL);
    print_cpu();
}

FRAME void in_handler(int signal) {
    burn(amount + 0 * signal);
}

FRAME void through_signal(void) {
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

FRAME int compare(const void *left, const void *right) {
    return strcmp(left, right);
}

FRAME void through_libc(void) {
    static char words[4000][16];
    struct timespec now;
    for (unsigned turn = 0; seconds(CLOCK_THREAD_CPUTIME_ID) < amount; turn++) {
        for (unsigned i = 0; i < 4000; i++) {
            clock_gettime(CLOCK_MONOTONIC, &now);
            snprintf(words[i], sizeof words[i], "%x", (i + turn) * 2654435761U);
        }
        qsort(words, 4000, sizeof *words, compare);
    }
}

/* Each plugin is likely to be loaded where the other was. */
FRAME void plugins(void) {
    for (int turn = 0; turn < 10; turn++) {
        void *plugin = dlopen(turn % 2 ? "./second.so" : "./first.so", RTLD_NOW);
        CHECK(plugin);
        ((void (*)(double))dlsym(plugin, "enter"))(amount / 10);
        dlclose(plugin);
    }
}

FRAME void children(void) {
    if (fork() == 0)
        _exit(sixty(NULL) != NULL);
    char text[32];
    snprintf(text, sizeof text, "%f", amount * 0.3);
    if (fork() == 0)
        execl("/proc/self/exe", "known", "through_signal", text, NULL);
    ten(NULL);
    while (wait(NULL) > 0)
        continue;
}

FRAME void vforks(void) {
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < amount) {
        pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        if (child == 0)
            _exit(0);
        CHECK(waitpid(child, NULL, 0) == child);
    }
}

/* With LD_BIND_NOT, each call goes through the loader. */
FRAME void lazy_calls(void) {
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < amount)
        for (int i = 0; i < 1000; i++)
            CHECK(getpagesize() > 0 && sched_getcpu() >= 0);
}

/* ---- Wall time and threads ---- */

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER, quiet_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int silent_pipe[2];

// clang-format off
#define WAITER(name, call) \
    FRAME void name(void) { char room[200]; keep(room); (void)!(call); NO_TAIL_CALL(); } \
    FRAME void *outer_##name(void *unused) { name(); NO_TAIL_CALL(); return unused; }
WAITER(in_sleep, sleep(1000))
WAITER(in_poll, poll(NULL, 0, -1))
WAITER(in_select, select(0, NULL, NULL, NULL, NULL))
WAITER(in_epoll, epoll_wait(epoll_create1(0), (void *)room, 1, -1))
WAITER(in_read, read(silent_pipe[0], room, 1))
WAITER(in_mutex, pthread_mutex_lock(&gate))
WAITER(in_condition, pthread_mutex_lock(&quiet_mutex) || pthread_cond_wait(&never, &quiet_mutex))
// clang-format on

FRAME void waiters(void) {
    CHECK(pipe(silent_pipe) == 0 && pthread_mutex_lock(&gate) == 0);
    void *(*const routines[])(void *) = {outer_in_sleep, outer_in_poll,  outer_in_select,   outer_in_epoll,
                                         outer_in_read,  outer_in_mutex, outer_in_condition};
    for (size_t i = 0; i < sizeof routines / sizeof *routines; i++)
        spawn(routines[i], NULL);
    nap(amount);
}

FRAME void *sleeps_on_fiber(void *unused) {
#ifdef __GLIBC__ /* musl has no makecontext */
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(MIB), .ss_size = MIB};
    makecontext(&fiber, (void (*)(void))outer_in_sleep, 0);
    setcontext(&fiber);
#endif
    return unused;
}

FRAME void fiber_waiter(void) {
    spawn(sleeps_on_fiber, NULL);
    nap(amount);
}

FRAME void sleepers(void) {
    for (int i = 0; i < 1000; i++)
        spawn(outer_in_sleep, NULL);
    puts("ready");
    fflush(stdout);
    nap(amount);
}

// clang-format off
FRAME void long_sleep(void) { nap(amount * 0.5); }
FRAME void short_sleep(void) { nap(amount * 0.2); }
FRAME void working(void) { burn(amount * 0.3); }
// clang-format on

FRAME void *phases(void *unused) {
    void (*const steps[])(void) = {long_sleep, working, short_sleep};
    double times[4] = {seconds(CLOCK_MONOTONIC)};
    for (size_t i = 0; i < 3; i++) {
        steps[i]();
        times[i + 1] = seconds(CLOCK_MONOTONIC);
    }
    printf("{\"long_sleep\": %f, \"working\": %f, \"short_sleep\": %f}\n", times[1] - times[0], times[2] - times[1],
           times[3] - times[2]);
    return unused;
}

static void *hog(void *unused) {
    for (;;)
        burn(1);
    return unused;
}

FRAME void crowded(void) {
    burn(amount * 0.1);
}

/* The first part shares its CPU with three other processes, so it takes far more wall time for each CPU sample. */
FRAME void *crowded_then_free(void *unused) {
    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0 && sched_setaffinity(0, sizeof one, &one) == 0);
    pid_t hogs[3];
    for (size_t i = 0; i < 3; i++)
        if ((hogs[i] = fork()) == 0)
            hog(NULL);
    double start = seconds(CLOCK_MONOTONIC);
    crowded();
    double took = seconds(CLOCK_MONOTONIC) - start;
    for (size_t i = 0; i < 3; i++)
        kill(hogs[i], SIGKILL);
    CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
    working();
    printf("{\"crowded\": %f}\n", took);
    return unused;
}

// clang-format off
FRAME void crowded_alone(void) { crowded_then_free(NULL); }
FRAME void crowded_in_thread(void) { pthread_join(spawn(crowded_then_free, NULL), NULL); }
FRAME void phases_alone(void) { phases(NULL); }
FRAME void phases_in_thread(void) { pthread_join(spawn(phases, NULL), NULL); }
// clang-format on

/* ---- Memory: 1 GiB of small blocks makes 2,048 samples, and so an error of about 2% ---- */

FRAME void leak(size_t total, size_t size) {
    for (size_t done = 0; done < total; done += size)
        keep(malloc(size));
}

FRAME void churn(void) {
    for (size_t done = 0; done < 2048UL * MIB; done += 512)
        free(keep(malloc(512)));
}

static void *aligned(size_t size) {
    void *address;
    return posix_memalign(&address, 256, size) == 0 ? address : NULL;
}

// clang-format off
#define FAMILY(name, call) FRAME void name(void) { for (size_t i = 0; i < 1024UL * MIB / 8192; i++) free(keep(call)); }
FAMILY(by_calloc, calloc(8, 1024))
FAMILY(by_realloc, realloc(keep(malloc(8)), 8192))
FAMILY(by_posix_memalign, aligned(8192))
FAMILY(by_aligned_alloc, aligned_alloc(64, 8192))
FAMILY(by_memalign, memalign(64, 8192))
// clang-format on

FRAME void mapper(void) {
    char *memory = mmap(NULL, 100UL * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK(munmap(memory + 20UL * MIB, 30UL * MIB) == 0 && munmap(memory + 90UL * MIB, 10UL * MIB) == 0);
    void *reserved = mmap(NULL, 500UL * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mremap(reserved, 5UL * MIB, 5UL * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, memory) == memory);
}

/* Freed only after the agent's tables have grown. */
FRAME void hoard(void **blocks) {
    for (size_t i = 0; i < 200; i++)
        blocks[i] = malloc(MIB);
}

FRAME void memory(void) {
    static void *hoarded[200];
    hoard(hoarded);
    leak(1024UL * MIB, 100 * 1024);
    for (size_t i = 0; i < 200; i++)
        free(hoarded[i]);
    churn();
    by_calloc(), by_realloc(), by_posix_memalign(), by_aligned_alloc(), by_memalign();
    mapper();
    NO_TAIL_CALL();
}

FRAME void floods(void) {
    for (int i = 0; i < 50000; i++)
        free(keep(malloc(32UL * MIB))); /* too large to be thinned out */
}

FRAME void killed(void) {
    leak(200UL * MIB, 10UL * MIB);
    nap(amount);
    raise(SIGKILL);
}

FRAME void outgrows_limit(void) {
    for (;; nap(0.01))
        memset(keep(malloc(MIB)), 1, MIB);
}

/* ---- Contention ---- */

static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t both;
static double waited[3];

// clang-format off
#define CONTENDER(name, index, take, give) \
    FRAME void name(void) { \
        pthread_barrier_wait(&both); \
        waited[index] -= seconds(CLOCK_MONOTONIC); \
        CHECK((take) == 0); \
        waited[index] += seconds(CLOCK_MONOTONIC); \
        give; \
        pthread_barrier_wait(&both); \
    }
CONTENDER(for_mutex, 0, pthread_mutex_lock(&gate), pthread_mutex_unlock(&gate))
CONTENDER(for_reading, 1, pthread_rwlock_rdlock(&shared), pthread_rwlock_unlock(&shared))
CONTENDER(for_writing, 2, pthread_rwlock_wrlock(&shared), pthread_rwlock_unlock(&shared))
// clang-format on

FRAME void *contender(void *unused) {
    for (int turn = 0; turn < 10; turn++)
        for_mutex(), for_reading(), for_writing();
    return unused;
}

FRAME void contention(void) {
    pthread_barrier_init(&both, NULL, 2);
    static pthread_t idler;
    idler = idler ? idler : spawn(outer_in_condition, NULL);
    pthread_t thread = spawn(contender, NULL);
    for (int turn = 0; turn < 30; turn++) {
        CHECK((turn % 3 ? pthread_rwlock_wrlock(&shared) : pthread_mutex_lock(&gate)) == 0);
        pthread_barrier_wait(&both);
        nap(amount * (turn % 3 == 0 ? 0.06 : turn % 3 == 1 ? 0.03 : 0.01));
        CHECK((turn % 3 ? pthread_rwlock_unlock(&shared) : pthread_mutex_unlock(&gate)) == 0);
        pthread_barrier_wait(&both);
    }
    pthread_join(thread, NULL);
    printf("{\"for_mutex\": %f, \"for_reading\": %f, \"for_writing\": %f}\n", waited[0], waited[1], waited[2]);
}

/* Prints the file that each kind of hooked call is bound to. */
FRAME void bindings(void) {
    void *const functions[] = {malloc, free, read, pthread_mutex_lock, pthread_create};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        Dl_info found;
        CHECK(dladdr(functions[i], &found));
        puts(found.dli_fname);
    }
}

/* All six at once and for ever, for a pod. */
FRAME void everything(void) {
    leak(200UL * MIB, 10UL * MIB);
    amount = 0.1;
    for (spawn(outer_in_poll, NULL);; nap(0.2)) {
        pthread_join(spawn(sixty, NULL), NULL);
        churn();
        contention();
    }
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(split),
        SCENE(unticked),
        SCENE(quiet),
        SCENE(short_threads),
        SCENE(blocks_everything),
        SCENE(through_signal),
        SCENE(through_libc),
        SCENE(plugins),
        SCENE(children),
        SCENE(vforks),
        SCENE(lazy_calls),
        SCENE(waiters),
        SCENE(sleepers),
        SCENE(phases_alone),
        SCENE(memory),
        SCENE(outgrows_limit),
        SCENE(phases_in_thread),
        SCENE(killed),
        SCENE(floods),
        SCENE(contention),
        SCENE(everything),
        SCENE(bindings),
        SCENE(fiber_waiter),
        SCENE(crowded_alone),
        SCENE(crowded_in_thread),
        {0},
    };
    return play(scenes, argc, argv);
}
