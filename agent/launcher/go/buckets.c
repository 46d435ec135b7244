#include "agent/launcher/go/buckets.h"

#include <math.h>
#include <sys/param.h>

#include "agent/core/writer.h"
#include "agent/launcher/go/pages.h"
#include "agent/launcher/go/recorded.h"
#include "agent/samplers/heap/blocks.h"

enum {
    MAX_FOLLOWED = 1 << 18, /* later buckets show as lost */
    MAX_BUCKETS = 1 << 22,
    MAX_RECORDED_DEPTH = 1100,
    MAX_HEAP_WORDS = 320 * 1024, /* the helper's memory counts against the app's limit */
    FEWEST_MISFITS = 3,          /* fewer may have been read while they changed */
    TYPE_MEMORY = 1,
    CYCLES = 4,
};
#define LARGEST_AMOUNT 0x1p60

/* The runtime's `bucket`. Its stack follows it, and then its cycles: the first has the counts up to the last finished
 * garbage collection, and the others what has happened since. */
struct bucket_head {
    uint64_t next_with_hash, older, type, hash, size, depth;
};
struct cycle {
    uint64_t allocs, frees, alloc_bytes, free_bytes;
};

struct bucket {
    uint64_t address;
    struct bucket_head head;
    uint64_t allocs, live, live_when_collected; /* samples */
    bool was_collected;
};

static struct followed {
    uint32_t allocs; /* that were seen; it may wrap */
    uint32_t block;
} followed[MAX_FOLLOWED]; /* the oldest first */

static struct list {
    uint64_t newest;
    size_t count;
    bool has_collection;
    uint64_t unfollowed_bytes; /* ever allocated */
} list;

struct totals {
    uint64_t live, lost, unfollowed_bytes;
    size_t fits, misfits;
    bool has_collection;
};

void buckets_start(struct segment *segment) {
    list = (struct list){0};
    blocks_start(segment, MAX_HEAP_WORDS);
}

/* ---- One bucket ---- */

static bool read_head(const struct app *app, uint64_t address, struct bucket_head *head) {
    return pages_read(app, address, head, sizeof *head) && head->type == TYPE_MEMORY &&
           head->depth <= MAX_RECORDED_DEPTH;
}

static uint64_t live_in(uint64_t allocs, uint64_t frees) {
    return allocs - MIN(frees, allocs);
}

/* Every object in a bucket has its size, which is the proof that these are its counts. */
static bool read_counts(const struct app *app, struct bucket *bucket) {
    struct cycle cycles[CYCLES];
    uint64_t size = bucket->head.size, frees = 0;
    if (!pages_read(app, bucket->address + sizeof bucket->head + bucket->head.depth * sizeof(uint64_t), cycles,
                    sizeof cycles))
        return false;
    for (const struct cycle *cycle = cycles; cycle < cycles + CYCLES; cycle++) {
        if (cycle->alloc_bytes != cycle->allocs * size || cycle->free_bytes != cycle->frees * size)
            return false;
        bucket->allocs += cycle->allocs;
        frees += cycle->frees;
    }
    bucket->live = live_in(bucket->allocs, frees);
    bucket->live_when_collected = live_in(cycles[0].allocs, cycles[0].frees);
    bucket->was_collected = cycles[0].allocs || cycles[0].frees;
    return true;
}

static size_t read_stack(const struct app *app, const struct bucket *bucket, uint64_t *frames) {
    uint64_t addresses[MAX_RECORDED_DEPTH];
    bool is_read = pages_read(app, bucket->address + sizeof bucket->head, addresses, bucket->head.depth * 8);
    return recorded_frames(app, addresses, is_read ? bucket->head.depth : 0, frames);
}

/* Each sample stands for one over its chance of being taken. */
static struct weighed_stack weigh(const struct bucket *bucket, uint64_t samples, uint64_t rate) {
    if (!samples || !bucket->head.size)
        return (struct weighed_stack){0};
    double size = (double)bucket->head.size, objects = (double)samples / (rate > 1 ? -expm1(-size / (double)rate) : 1);
    return (struct weighed_stack){.bytes = (uint64_t)MIN(objects * size, LARGEST_AMOUNT),
                                  .objects = (uint32_t)MIN(objects, UINT32_MAX)};
}

/* A count that has fallen was read while the runtime moved it from one cycle to another. */
static void note_allocations(const struct app *app, const struct buckets_pass *pass, const struct bucket *bucket,
                             struct followed *known) {
    int32_t more = (int32_t)((uint32_t)bucket->allocs - known->allocs);
    if (more <= 0)
        return;
    known->allocs = (uint32_t)bucket->allocs;
    if (!pass->records_allocations)
        return;
    uint64_t frames[STACK_MAX_DEPTH];
    const struct weighed_stack weight = weigh(bucket, (uint64_t)more, pass->rate);
    struct record record = {.type = RECORD_ALLOC, .amount = weight.bytes, .count = weight.objects};
    record.depth = read_stack(app, bucket, frames);
    segment_push(app->segment, record, frames);
}

/* False if there is no room. */
static bool keep_live(const struct app *app, const struct bucket *bucket, struct weighed_stack live,
                      struct followed *known) {
    struct holding holding = blocks_whole(known->block);
    if (holding.bytes == live.bytes)
        return true;
    blocks_release(&holding);
    known->block = 0;
    if (!live.bytes)
        return true;
    uint64_t frames[STACK_MAX_DEPTH];
    live.depth = read_stack(app, bucket, frames);
    live.frames = frames;
    known->block = blocks_hold(&live).block;
    return known->block;
}

/* Until the first collection Go counts everything, since it would otherwise have nothing. */
static void visit(const struct app *app, const struct buckets_pass *pass, const struct bucket *bucket, size_t ordinal,
                  struct totals *totals) {
    uint64_t samples = list.has_collection ? bucket->live_when_collected : bucket->live;
    const struct weighed_stack live = weigh(bucket, pass->keeps_heap ? samples : 0, pass->rate);
    bool is_followed = ordinal < MAX_FOLLOWED;
    if (is_followed)
        note_allocations(app, pass, bucket, &followed[ordinal]);
    else
        totals->unfollowed_bytes += weigh(bucket, bucket->allocs, pass->rate).bytes;
    if (!is_followed || !keep_live(app, bucket, live, &followed[ordinal]))
        totals->lost += live.bytes;
    totals->live += live.bytes;
    totals->has_collection |= bucket->was_collected;
}

/* ---- The list ---- */

static bool count_new(const struct app *app, uint64_t newest) {
    size_t count = list.count;
    struct bucket_head head;
    for (uint64_t address = newest; address != list.newest; address = head.older, count++) {
        if (count == MAX_BUCKETS || !read_head(app, address, &head))
            return false;
        if (count < MAX_FOLLOWED)
            followed[count] = (struct followed){0};
    }
    list.newest = newest;
    list.count = count;
    return true;
}

static struct totals visit_all(const struct app *app, const struct buckets_pass *pass) {
    struct totals totals = {0};
    uint64_t address = list.newest;
    for (size_t ordinal = list.count; ordinal--;) {
        struct bucket bucket = {.address = address};
        if (!read_head(app, address, &bucket.head))
            break;
        address = bucket.head.older;
        if (read_counts(app, &bucket)) {
            totals.fits += bucket.allocs != 0;
            visit(app, pass, &bucket, ordinal, &totals);
        } else {
            totals.misfits++;
        }
    }
    return totals;
}

struct buckets_result buckets_read(const struct app *app, const struct buckets_pass *pass) {
    uint64_t newest;
    if (!app_read(app, pass->list_at, &newest, sizeof newest)) /* it is ending */
        return (struct buckets_result){.is_understood = true};
    pages_forget();
    if (!count_new(app, newest))
        return (struct buckets_result){.is_understood = !app_read(app, pass->list_at, &newest, sizeof newest)};
    struct totals totals = visit_all(app, pass);
    if (totals.has_collection && !list.has_collection) {
        list.has_collection = true;
        totals = visit_all(app, pass);
    }
    struct segment_header *header = &app->segment->header;
    header->heap_lost = totals.lost;
    if (pass->records_allocations && totals.unfollowed_bytes > list.unfollowed_bytes)
        header->lost[RECORD_ALLOC] += totals.unfollowed_bytes - list.unfollowed_bytes;
    list.unfollowed_bytes = MAX(list.unfollowed_bytes, totals.unfollowed_bytes);
    return (struct buckets_result){totals.misfits < FEWEST_MISFITS || totals.misfits < totals.fits, totals.live};
}
