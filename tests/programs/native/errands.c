/* Threads that compute, allocate, lock and sleep, and a child process. The output is always the same. */
#include <pthread.h>
#include <stdint.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

enum { ERRANDS = 8, BLOCK_BYTES = 1 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t total;

FRAME void *run_errand(void *number) {
    uint64_t sum = (uintptr_t)number;
    for (int turn = 0; turn < 20; turn++) {
        volatile uint8_t *block = calloc(1, BLOCK_BYTES);
        for (size_t at = 0; at < BLOCK_BYTES; at++)
            block[at % 4096] = (uint8_t)(sum = sum * 31 + block[at % 4096] + 1);
        free((void *)block);
        CHECK(usleep(2000) == 0);
        pthread_mutex_lock(&lock);
        total += sum;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[ERRANDS];
    for (uintptr_t number = 0; number < ERRANDS; number++)
        CHECK(pthread_create(&threads[number], NULL, run_errand, (void *)number) == 0);
    if (fork() == 0)
        _exit(execlp("echo", "echo", "child", NULL));
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    for (int number = 0; number < ERRANDS; number++)
        pthread_join(threads[number], NULL);
    printf("%llx\n", (unsigned long long)total);
}
