/* library.h: the names that have been read from debug files, kept in memory as one book for each file; and a thread
 * that has the symbolizer read the addresses that the books lack, one file at a time. For any thread. */
#pragma once

#include "collector/symbols/shelf.h"
#include "common/pprof/pprof.h"

enum {
    LIBRARY_MAX_BYTES = 32 << 20, /* past it, the books that were used least lately are dropped */
    LIBRARY_FAILED_SECONDS = 600, /* until a file that could not be read is tried again */
    LIBRARY_BUSY_SECONDS = 10,    /* the same, if the collector was short of memory or descriptors */
};

struct library;
struct book;

/* Borrows `shelf`. */
MUST_USE struct library *library_start(struct shelf *shelf, struct error *err);
/* Ends a reading that is under way. Takes NULL. */
void library_stop(struct library *library);
void library_metrics(const struct library *library, struct buffer *out);

/* The calls below need the lock, and what they return lasts until it is given up. */
void library_lock(struct library *library);
void library_unlock(struct library *library);

/* The book stays until it is given back. NULL if memory runs out. */
struct book *library_borrow(struct library *library, const struct shelf_file *file);
void library_give_back(struct library *library, struct book *book);
/* Has the addresses read that were looked for in vain. Returns when the oldest of them was asked for, on the steady
 * clock; or 0 if none is coming. */
int64_t library_ask(struct library *library, struct book *book);

/* Sets *found to the address's location in book_names, or to NULL for no name. False if it has not been read yet; a
 * new one is then noted, at the cost of one of *allowance. */
bool book_look_up(struct book *book, uint64_t address, size_t *allowance, const struct pprof_location **found);
const struct pprof *book_names(const struct book *book);
/* Whether no more of its addresses will be read, for now. */
bool book_has_failed(const struct book *book);
/* The cause of that, if it should soon pass; or NULL. */
const char *book_shortage(const struct book *book);
/* Why else names or lines are missing, or NULL. */
const char *book_problem(const struct book *book);
