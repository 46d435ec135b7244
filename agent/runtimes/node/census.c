#include "agent/runtimes/node/census.h"

#include "agent/core/helper.h"
#include "agent/core/room.h"
#include "agent/runtimes/node/awaits.h"
#include "agent/runtimes/node/cache.h"
#include "agent/runtimes/node/functions.h"
#include "agent/runtimes/node/heap_pages.h"
#include "agent/runtimes/node/isolate.h"

enum {
    STEP_NS = 5 * 1000 * 1000,
    PAGE_IS_FROM_SPACE = 1 << 3,
    PIECE_BYTES = 64 * 1024,
    CALL_SLOTS = 1 << 19,
    MAX_CALLS = 400 * 1000,
    MAX_CHAIN = 128, /* of calls that are new to the census */
    SMALLEST_CALL_BYTES = 128,
    NEIGHBOURHOOD_BYTES = 16 * 1024,
};

struct known_call {
    uint64_t word_address : 63 - AWAIT_NODE_BITS, node : AWAIT_NODE_BITS, awaits_a_call : 1;
};

static struct {
    uint64_t collections; /* when it began */
    unsigned next_page, call_count;
    struct known_call *calls; /* a hash table, mapped at the first one */
} census;

LARGE_TABLE(struct v8_pages, pages, 1);
LARGE_TABLE(struct v8_blocks, blocks, 1);
LARGE_TABLE(uint64_t, piece, (PIECE_BYTES + sizeof(struct v8_async_call)) / V8_WORD);

/* Its entry, or the free one where it belongs. Neighbours stay together, so that few pages are touched. */
static struct known_call *entry_for(uintptr_t call) {
    uint64_t at = scramble(call / NEIGHBOURHOOD_BYTES) + call % NEIGHBOURHOOD_BYTES / SMALLEST_CALL_BYTES;
    for (uint64_t step = 1;; at += step++) {
        struct known_call *entry = &census.calls[at % CALL_SLOTS];
        if (!entry->word_address || entry->word_address == call / V8_WORD)
            return entry;
    }
}

static uint64_t frame_of(struct v8_reader *reader, const struct v8_await *await) {
    reader->isolate_salt = v8_key(reader->address_salt, await->map); /* which no other isolate shares */
    return v8_function_frame(reader, await->shared, V8_NO_POSITION);
}

/* A chain counts once, at its end. A call awaits only one other directly, so a second shows that the app moved on while
 * we read. That happens as often as one is missed, which makes the awaiting call look like an end: the two cancel. */
static void note_awaited_call(struct await_tree *tree, struct known_call *awaiter, bool is_direct) {
    if (!awaiter->awaits_a_call || is_direct)
        tree->nodes[awaiter->node].counting--;
    awaiter->awaits_a_call = true;
}

/* Adds the call and those that await it, which must be read now, before it ends. */
static void add_chain(struct await_tree *tree, struct v8_reader *reader, struct v8_await await) {
    struct {
        uintptr_t call;
        uint64_t frame;
        bool is_awaited_directly;
    } chain[MAX_CHAIN];
    unsigned length = 0;
    struct known_call *above = entry_for(await.call);
    for (bool goes_on = true; goes_on && !above->word_address && length < MAX_CHAIN; length++) {
        struct v8_awaiter awaiter = v8_awaiter_of(reader, await.promise);
        chain[length].call = await.call;
        chain[length].frame = frame_of(reader, &await);
        chain[length].is_awaited_directly = awaiter.is_direct;
        above = entry_for(awaiter.call);
        goes_on = awaiter.call && (above->word_address || v8_await_at(reader, awaiter.call, &await));
    }
    unsigned node = above->word_address ? above->node : AWAIT_ROOT;
    if (!above->word_address)
        above = NULL;
    if (!above && length == MAX_CHAIN)
        node = await_tree_child(tree, AWAIT_ROOT, frame_marker(MARKER_TRUNCATED));
    while (length--) {
        struct known_call *entry = entry_for(chain[length].call);
        if (entry->word_address) /* calls that await each other in a ring */
            continue;
        if (above)
            note_awaited_call(tree, above, chain[length].is_awaited_directly);
        node = await_tree_child(tree, node, chain[length].frame);
        tree->nodes[node].counting++;
        *entry = (struct known_call){.word_address = chain[length].call / V8_WORD, .node = node};
        census.call_count++;
        above = entry;
    }
}

static bool add_call(struct await_tree *tree, struct v8_reader *reader, uintptr_t call) {
    struct v8_await await;
    if ((census.calls && entry_for(call)->word_address) || !v8_await_at(reader, call, &await))
        return true;
    if (!census.calls)
        census.calls = room_map(CALL_SLOTS * sizeof *census.calls);
    if (!census.calls || census.call_count >= MAX_CALLS)
        return false;
    add_chain(tree, reader, await);
    return true;
}

/* Between collections, half of the young generation holds only what the last one left behind. */
static bool is_in_use(struct v8_reader *reader, uintptr_t page) {
    uint64_t header[2] = {0};
    v8_read_remote(reader, page, header, sizeof header);
    return (header[0] || header[1]) && !(header[v8_layout.page_flags / V8_WORD] & PAGE_IS_FROM_SPACE);
}

/* False if there are too many calls. Each piece is read with the start of the next, for a call that lies across. */
static bool scan_page(struct await_tree *tree, struct v8_reader *reader, uintptr_t page) {
    const size_t overlap = sizeof(struct v8_async_call) - V8_WORD;
    if (!is_in_use(reader, page))
        return true;
    for (uintptr_t start = page; start < page + V8_PAGE_BYTES; start += PIECE_BYTES) {
        bool is_last = start + PIECE_BYTES == page + V8_PAGE_BYTES;
        size_t size = v8_read_remote(reader, start, piece, PIECE_BYTES + (is_last ? 0 : overlap));
        v8_blocks_forget(blocks);
        for (size_t at = 0; at * V8_WORD + overlap < size; at++)
            if (v8_may_be_suspended((const struct v8_async_call *)&piece[at]) &&
                !add_call(tree, reader, start + at * V8_WORD))
                return false;
    }
    return true;
}

enum census_state census_begin(struct await_tree *tree) {
    census.collections = v8_collections.begun;
    census.next_page = census.call_count = 0;
    if (v8_collections.under_way)
        return CENSUS_SPOILED;
    if (!helper_may_open_files() || !v8_pages_list(pages))
        return CENSUS_UNREADABLE;
    v8_blocks_forget_maps(blocks);
    await_tree_begin_count(tree);
    return pages->count > V8_MAX_PAGES ? CENSUS_TOO_LARGE : CENSUS_GOES_ON;
}

static enum census_state scan_pages(struct await_tree *tree, struct v8_reader *reader) {
    for (int64_t end = agent_clock(CLOCK_MONOTONIC) + STEP_NS; census.next_page < pages->count;) {
        if (agent_clock(CLOCK_MONOTONIC) > end)
            return CENSUS_GOES_ON;
        if (!scan_page(tree, reader, pages->starts[census.next_page++]))
            return CENSUS_TOO_LARGE;
        if (reader->memory_fd < 0)
            return CENSUS_UNREADABLE;
        if (v8_collections.begun != census.collections)
            return CENSUS_SPOILED;
    }
    await_tree_end_count(tree);
    return CENSUS_DONE;
}

enum census_state census_step(struct await_tree *tree, struct segment *segment) {
    struct v8_reader reader = {.segment = segment, .is_remote = true, .blocks = blocks};
    reader.address_salt = v8_key(v8_key(~v8_collections.full_begun, (uintptr_t)segment), agent_process.generation);
    enum census_state state = scan_pages(tree, &reader);
    v8_reader_close(&reader);
    return state;
}

void census_end(void) {
    if (census.calls)
        room_unmap(census.calls, CALL_SLOTS * sizeof *census.calls);
    census.calls = NULL;
}
