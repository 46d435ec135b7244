/* gperftools stops at a fork. Preloaded after it, this starts it again in each child. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/time.h>

/* Its handler and tables are inherited. Only the timer is not. */
static void start_timer(void) {
    const struct timeval period = {.tv_usec = 10 * 1000};
    setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);
}

__attribute__((constructor)) static void follow_forks(void) {
    pthread_atfork(NULL, NULL, start_timer);
}
