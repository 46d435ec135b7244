#include "collector/symbols/library.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "collector/symbols/shortage.h"
#include "collector/symbols/symbolizer.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/metrics.h"

/* For an address in a book's `places`. */
enum { PLACE_UNREAD = 0 };

struct book {
    TAILQ_ENTRY(book) link;
    struct shelf_file file;
    unsigned borrowers;
    struct pprof names;
    struct table places; /* address -> its location in `names` */
    size_t unread;
    int64_t asked;    /* 0 unless it waits to be read, or is being read */
    int64_t retry_at; /* after a failure */
    struct error failure;
};

struct library {
    struct shelf *shelf;
    pthread_t thread;
    atomic_bool is_stopping;
    _Atomic int64_t readings, failures;
    pthread_cond_t wake;
    pthread_mutex_t lock;              /* guards the rest, and every book */
    TAILQ_HEAD(book_list, book) books; /* the one used least lately first */
    struct shelf_file last_read;
};

/* ---- Books ---- */

static uint32_t *place_at(const struct book *book, uint32_t id) {
    return table_value(&book->places, id);
}

bool book_has_failed(const struct book *book) {
    return book->retry_at && clock_steady() < book->retry_at;
}

bool book_look_up(struct book *book, uint64_t address, size_t *allowance, const struct pprof_location **found) {
    uint32_t id = table_find(&book->places, &address, sizeof address);
    *found = NULL;
    if (id == TABLE_NONE && *allowance && !book_has_failed(book)) {
        book->unread += table_add(&book->places, &address, sizeof address, NULL) != TABLE_NONE;
        --*allowance;
    }
    if (id == TABLE_NONE || *place_at(book, id) == PLACE_UNREAD)
        return false;
    const struct pprof_location *location = pprof_location(&book->names, *place_at(book, id));
    *found = location->line_count ? location : NULL;
    return true;
}

const struct pprof *book_names(const struct book *book) {
    return &book->names;
}

const char *book_shortage(const struct book *book) {
    return book_has_failed(book) && is_shortage(book->failure.code) ? book->failure.text : NULL;
}

const char *book_problem(const struct book *book) {
    if (book_has_failed(book) && !book_shortage(book))
        return book->failure.text;
    return book->names.comments.count ? pprof_comment(&book->names, 0) : NULL;
}

static size_t book_bytes(const struct book *book) {
    return sizeof *book + pprof_bytes(&book->names) + table_bytes(&book->places);
}

static void drop_book(struct library *library, struct book *book) {
    TAILQ_REMOVE(&library->books, book, link);
    pprof_release(&book->names);
    table_release(&book->places);
    free(book);
}

/* Returns the bytes that remain. */
static size_t trim(struct library *library) {
    size_t bytes = 0;
    struct book *book, *next;
    TAILQ_FOREACH (book, &library->books, link)
        bytes += book_bytes(book);
    for (book = TAILQ_FIRST(&library->books); book && bytes > LIBRARY_MAX_BYTES; book = next) {
        next = TAILQ_NEXT(book, link);
        if (!book->borrowers) {
            bytes -= book_bytes(book);
            drop_book(library, book);
        }
    }
    return bytes;
}

struct book *library_borrow(struct library *library, const struct shelf_file *file) {
    struct book *book;
    TAILQ_FOREACH (book, &library->books, link)
        if (memcmp(&book->file, file, sizeof *file) == 0)
            break;
    if (book)
        TAILQ_REMOVE(&library->books, book, link);
    else if ((book = malloc(sizeof *book)))
        *book = (struct book){.file = *file, .places.value_size = sizeof(uint32_t)};
    else
        return NULL;
    TAILQ_INSERT_TAIL(&library->books, book, link);
    book->borrowers++;
    return book;
}

void library_give_back(struct library *library, struct book *book) {
    if (--book->borrowers == 0)
        trim(library);
}

int64_t library_ask(struct library *library, struct book *book) {
    if (!book->asked && book->unread && !book_has_failed(book)) {
        book->asked = clock_steady();
        pthread_cond_signal(&library->wake);
    }
    return book->asked;
}

/* ---- The thread ---- */

static int by_address(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static size_t list_unread(const struct book *book, uint64_t addresses[SYMBOLIZER_MAX_ADDRESSES]) {
    size_t count = 0;
    for (uint32_t id = 0; id < book->places.count && count < SYMBOLIZER_MAX_ADDRESSES; id++)
        if (*place_at(book, id) == PLACE_UNREAD)
            addresses[count++] = *(const uint64_t *)table_key(&book->places, id, NULL);
    qsort(addresses, count, sizeof *addresses, by_address);
    return count;
}

/* Gives up the lock meanwhile. */
static bool ask_symbolizer(struct library *library, const struct book *book, struct buffer *answer, struct error *err) {
    AUTO(release_memory) uint64_t *addresses = malloc(SYMBOLIZER_MAX_ADDRESSES * sizeof *addresses);
    if (!addresses)
        return error_no_memory(err);
    size_t count = list_unread(book, addresses);
    library_unlock(library);
    AUTO(release_fd) int fd = shelf_open_file(library->shelf, &book->file, err);
    const struct symbolizer_job job = {.arguments = {"name"},
                                       .file = fd,
                                       .input = addresses,
                                       .input_size = count * sizeof *addresses,
                                       .seconds = SYMBOLIZER_SECONDS,
                                       .stop = &library->is_stopping};
    bool is_answered = fd >= 0 && symbolizer_run(&job, answer, err);
    library->readings++;
    library_lock(library);
    return is_answered;
}

static bool take_answer(struct book *book, const struct buffer *answer, struct error *err) {
    uint32_t known = book->names.locations.count;
    size_t unread = book->unread;
    const struct pprof_merging how = {.max_decoded_bytes = (size_t)6 * SYMBOLIZER_MAX_ANSWER_BYTES};
    if (!pprof_merge(&book->names, answer->data, answer->length, &how, err))
        return error_wrap(err, "its reader's answer");
    for (uint32_t location = known + 1; location <= book->names.locations.count; location++) {
        uint32_t id = table_find(&book->places, &pprof_location(&book->names, location)->address, sizeof(uint64_t));
        if (id != TABLE_NONE && *place_at(book, id) == PLACE_UNREAD) {
            *place_at(book, id) = location;
            book->unread--;
        }
    }
    return book->unread < unread || error_set(err, EIO, "its reader named nothing");
}

static bool read_more(struct library *library, struct book *book, struct error *err) {
    if (trim(library) > LIBRARY_MAX_BYTES)
        return error_set(err, EAGAIN, "the names in use take more than the limit of %d MiB: ask for fewer profiles",
                         LIBRARY_MAX_BYTES >> 20);
    AUTO(buffer_release) struct buffer answer = {0};
    return ask_symbolizer(library, book, &answer, err) && take_answer(book, &answer, err);
}

static void read_book(struct library *library, struct book *book) {
    struct error err;
    book->borrowers++;
    library->last_read = book->file;
    bool is_read = read_more(library, book, &err);
    if (!is_read) {
        book->retry_at =
            clock_steady() + (is_shortage(err.code) ? LIBRARY_BUSY_SECONDS : LIBRARY_FAILED_SECONDS) * SECOND;
        book->failure = err;
        library->failures++;
        log_warning("cannot read the debug file %s: %s", book->file.name, err.text);
    }
    if (!is_read || !book->unread)
        book->asked = 0;
    library_give_back(library, book);
}

/* The one that has waited longest. Owners take turns, so that one's slow files cannot keep the others waiting. */
static struct book *next_to_read(const struct library *library) {
    struct book *book, *oldest[2] = {0};
    TAILQ_FOREACH (book, &library->books, link) {
        struct book **rival = &oldest[shelf_is_same_owner(&book->file, &library->last_read)];
        if (book->asked && (!*rival || book->asked < (*rival)->asked))
            *rival = book;
    }
    return oldest[false] ?: oldest[true];
}

static void *work(void *context) {
    struct library *library = context;
    library_lock(library);
    while (!library->is_stopping) {
        struct book *book = next_to_read(library);
        if (book)
            read_book(library, book);
        else
            pthread_cond_wait(&library->wake, &library->lock);
    }
    library_unlock(library);
    return NULL;
}

/* ---- The library ---- */

void library_lock(struct library *library) {
    pthread_mutex_lock(&library->lock);
}

void library_unlock(struct library *library) {
    pthread_mutex_unlock(&library->lock);
}

struct library *library_start(struct shelf *shelf, struct error *err) {
    AUTO(release_memory) struct library *library = malloc(sizeof *library);
    if (!library) {
        error_no_memory(err);
        return NULL;
    }
    *library = (struct library){.shelf = shelf, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&library->books);
    if ((errno = pthread_create(&library->thread, NULL, work, library))) {
        error_errno(err, "start a thread");
        return NULL;
    }
    return TAKE(library);
}

void library_stop(struct library *library) {
    if (!library)
        return;
    library_lock(library);
    library->is_stopping = true;
    pthread_cond_signal(&library->wake);
    library_unlock(library);
    pthread_join(library->thread, NULL);
    for (struct book *book = TAILQ_FIRST(&library->books), *next; book; book = next) {
        next = TAILQ_NEXT(book, link);
        drop_book(library, book);
    }
    free(library);
}

void library_metrics(const struct library *library, struct buffer *out) {
    metrics_single(out, "podprof_collector_debug_file_reads_total", "counter",
                   "Times that a debug file was read, for addresses that were new.", (double)library->readings);
    metrics_single(out, "podprof_collector_debug_file_failures_total", "counter",
                   "Times that a debug file could not be read.", (double)library->failures);
}
