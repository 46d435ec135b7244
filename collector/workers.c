#include "collector/workers.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "common/timer.h"

enum { READER_THREADS = 2 };

STAILQ_HEAD(job_list, job);

struct workers {
    pthread_mutex_t lock; /* guards the next three */
    struct job_list waiting, finished;
    bool is_stopping;
    pthread_cond_t wake;
    int signal_fd; /* tells the loop of finished jobs */
    struct event *on_signal;
    size_t backlog, thread_count;
    struct worker {
        struct workers *pool;
        sqlite3 *db;
        pthread_t thread;
    } threads[READER_THREADS];
};

static void *work(void *context) {
    struct worker *worker = context;
    struct workers *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_stopping) {
        struct job *job = STAILQ_FIRST(&pool->waiting);
        if (!job) {
            pthread_cond_wait(&pool->wake, &pool->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&pool->waiting, link);
        pthread_mutex_unlock(&pool->lock);
        job->run(job, worker->db);
        pthread_mutex_lock(&pool->lock);
        STAILQ_INSERT_TAIL(&pool->finished, job, link);
        eventfd_write(pool->signal_fd, 1);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void collect(UNUSED evutil_socket_t fd, UNUSED short what, void *context) {
    struct workers *pool = context;
    struct job_list finished = STAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&pool->lock);
    eventfd_read(pool->signal_fd, &(eventfd_t){0});
    STAILQ_CONCAT(&finished, &pool->finished);
    pthread_mutex_unlock(&pool->lock);
    for (struct job *job = STAILQ_FIRST(&finished), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        pool->backlog--;
        job->done(job);
    }
}

static bool start_threads(struct workers *pool, struct event_base *loop, const char *folder, enum store_mode mode,
                          struct error *err) {
    if ((pool->signal_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_errno(err, "make an eventfd");
    pool->on_signal = event_new(loop, pool->signal_fd, EV_READ | EV_PERSIST, collect, pool);
    if (!pool->on_signal || event_add(pool->on_signal, NULL) != 0)
        return error_no_memory(err);
    for (; pool->thread_count < (mode == STORE_READER ? READER_THREADS : 1); pool->thread_count++) {
        struct worker *worker = &pool->threads[pool->thread_count];
        *worker = (struct worker){.pool = pool, .db = folder ? store_open(folder, mode, err) : NULL};
        if (folder && !worker->db)
            return false;
        if ((errno = pthread_create(&worker->thread, NULL, work, worker)))
            return error_errno(err, "start a thread");
    }
    return true;
}

struct workers *workers_start(struct event_base *loop, const char *folder, enum store_mode mode, struct error *err) {
    struct workers *pool = malloc(sizeof *pool);
    if (!pool) {
        error_no_memory(err);
        return NULL;
    }
    *pool = (struct workers){.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&pool->waiting);
    STAILQ_INIT(&pool->finished);
    if (start_threads(pool, loop, folder, mode, err))
        return pool;
    workers_free(pool);
    return NULL;
}

sqlite3 *workers_connection(const struct workers *writer) {
    return writer->threads[0].db;
}

void workers_submit(struct workers *workers, struct job *job) {
    workers->backlog++;
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->waiting, job, link);
    pthread_cond_signal(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
}

size_t workers_backlog(const struct workers *workers) {
    return workers->backlog;
}

void workers_finish(struct workers *workers) {
    while (workers && workers->backlog) {
        poll(&(struct pollfd){.fd = workers->signal_fd, .events = POLLIN}, 1, -1);
        collect(-1, 0, workers);
    }
}

void workers_free(struct workers *workers) {
    if (!workers)
        return;
    workers_finish(workers);
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i].thread, NULL);
    for (size_t i = 0; i < COUNT_OF(workers->threads); i++)
        release_store(&workers->threads[i].db);
    timer_free(workers->on_signal);
    release_fd(&workers->signal_fd);
    free(workers);
}
