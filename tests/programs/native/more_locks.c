/* Waits for locks as C++'s timed mutexes and C11's do, which only newer libcs can. */
#include <errno.h>
#include <threads.h>

#include "tests/programs/native/work.h"

enum { TURNS = 5 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t plain;
static pthread_barrier_t both;

static const struct timespec *soon(void) {
    static struct timespec deadline;
    double then = seconds(CLOCK_REALTIME) + 0.02;
    deadline.tv_sec = (time_t)then;
    deadline.tv_nsec = (long)((then - (double)deadline.tv_sec) * 1e9);
    return &deadline;
}

// clang-format off
#define WAITER(name, call, result) FRAME void name(void) { CHECK((call) == (result)); }
WAITER(for_mutex, pthread_mutex_clocklock(&mutex, CLOCK_REALTIME, soon()), ETIMEDOUT)
WAITER(for_reading, pthread_rwlock_clockrdlock(&rwlock, CLOCK_REALTIME, soon()), ETIMEDOUT)
WAITER(for_writing, pthread_rwlock_clockwrlock(&rwlock, CLOCK_REALTIME, soon()), ETIMEDOUT)
WAITER(for_timed_mtx, mtx_timedlock(&plain, soon()), thrd_timedout)
WAITER(for_mtx, mtx_lock(&plain), thrd_success)
// clang-format on

static void *waiter(void *unused) {
    for_mutex(), for_reading(), for_writing(), for_timed_mtx();
    pthread_barrier_wait(&both);
    for_mtx();
    CHECK(mtx_unlock(&plain) == thrd_success);
    return unused;
}

int main(void) {
    pthread_barrier_init(&both, NULL, 2);
    CHECK(mtx_init(&plain, mtx_timed) == thrd_success);
    CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_rwlock_wrlock(&rwlock) == 0);
    for (int turn = 0; turn < TURNS; turn++) {
        CHECK(mtx_lock(&plain) == thrd_success);
        pthread_t thread = spawn(waiter, NULL);
        pthread_barrier_wait(&both);
        nap(0.05);
        CHECK(mtx_unlock(&plain) == thrd_success);
        pthread_join(thread, NULL);
    }
    return 0;
}
