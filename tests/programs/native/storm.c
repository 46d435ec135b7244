/* storm SECONDS SEED: threads that fork, exec, load libraries, allocate, lock and make more threads, all at once. */
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

static double ends_at;
static _Atomic long acts;
static void *_Atomic traded[256];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* What one thread allocates, another frees. */
static void *allocate(void *state) {
    for (int i = 0; i < 50; i++) {
        size_t size = 1UL << rand_r(state) % 21;
        void *block = i % 3 == 0 ? calloc(1, size % 70000) : i % 3 == 1 ? malloc(size) : realloc(malloc(9), size);
        free(atomic_exchange(&traded[rand_r(state) % 256], block));
    }
    return NULL;
}

static void make_child(unsigned *state) {
    int choice = rand_r(state) % 3, status;
    pid_t child = fork();
    if (child == 0) {
        allocate(state);
        if (choice == 0)
            execl("/bin/true", "true", NULL);
        burn(choice * 0.003);
        _exit(0);
    }
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void use_plugin(unsigned *state) {
    void *plugin = dlopen(rand_r(state) % 2 ? "./first.so" : "./second.so", RTLD_NOW);
    CHECK(plugin);
    ((void (*)(double))dlsym(plugin, "enter"))(0.001);
    CHECK(dlclose(plugin) == 0);
}

static void contend(unsigned *state) {
    pthread_mutex_lock(&mutex);
    allocate(state);
    usleep(200); /* libc's own setgid signals every thread, so this may end early */
    pthread_mutex_unlock(&mutex);
}

static void map_memory(unsigned *state) {
    size_t size = 65536UL * (2 + rand_r(state) % 64);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memory = mremap(memory, size, 2 * size, MREMAP_MAYMOVE);
    CHECK(munmap(memory + size, size) == 0 && munmap(memory, size) == 0);
}

static void make_thread(unsigned *state) {
    pthread_join(spawn(allocate, state), NULL);
    if (rand_r(state) % 20 == 0)
        CHECK(setgid(getgid()) == 0);
}

static void *rage(void *state) {
    static void (*const deeds[])(unsigned *) = {make_child, use_plugin, contend, map_memory, make_thread};
    for (; seconds(CLOCK_MONOTONIC) < ends_at; acts++)
        deeds[rand_r(state) % 5](state);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    ends_at = seconds(CLOCK_MONOTONIC) + strtod(argv[1], NULL);
    pthread_t threads[4];
    unsigned states[4];
    for (unsigned i = 0; i < 4; i++) {
        states[i] = (unsigned)strtoul(argv[2], NULL, 10) * 4 + i;
        threads[i] = spawn(rage, &states[i]);
    }
    for (unsigned i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < 256; i++)
        free(traded[i]);
    printf("{\"acts\": %ld}\n", (long)acts);
}
