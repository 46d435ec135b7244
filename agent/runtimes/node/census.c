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
    PAGE_IS_TO_SPACE = 1 << 4,
    MAX_PASSES = 4,
    SITE_BITS = 6,
    SITES = 1 << SITE_BITS,
    CALL_SLOTS = 1 << 19,
    MAX_CALLS = 400 * 1000,
    MAX_CHAIN = 128, /* of calls that are new to the census */
    SMALLEST_CALL_BYTES = 128,
    NEIGHBOURHOOD_BYTES = 16 * 1024,
};

struct known_call {
    uint64_t word_address : 63 - SITE_BITS - AWAIT_NODE_BITS,
        site : SITE_BITS, node : AWAIT_NODE_BITS, awaits_a_call : 1;
};

struct known_calls {
    struct known_call slots[CALL_SLOTS]; /* a hash table */
    uint32_t used_slots[MAX_CALLS + MAX_CHAIN];
};

static struct {
    uint64_t collections; /* when it began */
    unsigned pass, next_page, call_count, calls_before_pass;
    struct known_calls *calls; /* mapped at the first one */
} census;

LARGE_TABLE(struct v8_pages, pages, 1);
LARGE_TABLE(struct v8_blocks, blocks, 1);
LARGE_TABLE(uint64_t, page_copy, V8_PAGE_BYTES / V8_WORD);

/* Its entry, or the free one where it belongs. Neighbours stay together, so that few pages are touched. */
static struct known_call *entry_for(uintptr_t call) {
    uint64_t at = scramble(call / NEIGHBOURHOOD_BYTES) + call % NEIGHBOURHOOD_BYTES / SMALLEST_CALL_BYTES;
    for (uint64_t step = 1;; at += step++) {
        struct known_call *entry = &census.calls->slots[at % CALL_SLOTS];
        if (!entry->word_address || entry->word_address == call / V8_WORD)
            return entry;
    }
}

static uint64_t frame_of(struct v8_reader *reader, const struct v8_await *await) {
    reader->isolate_salt = v8_key(reader->address_salt, await->map); /* which no other isolate shares */
    return v8_function_frame(reader, await->shared, V8_NO_POSITION);
}

/* Calls that are new to the census, from the innermost on. */
struct chain {
    unsigned length;
    struct link {
        uintptr_t call;
        uint64_t frame;
        unsigned site;
        struct v8_awaiter awaiter;
    } links[MAX_CHAIN];
};

/* Returns the known call that awaits the chain, or NULL. */
static struct known_call *read_chain(struct v8_reader *reader, struct v8_await await, struct chain *chain) {
    for (chain->length = 0; chain->length < MAX_CHAIN;) {
        struct v8_awaiter awaiter = v8_awaiter_of(reader, await.promise);
        chain->links[chain->length++] = (struct link){await.call, frame_of(reader, &await), await.site, awaiter};
        if (entry_for(awaiter.call)->word_address)
            return entry_for(awaiter.call);
        if (!awaiter.call || !v8_await_at(reader, awaiter.call, &await))
            break;
    }
    return NULL;
}

static uint64_t site_bit(unsigned site) {
    return UINT64_C(1) << site % SITES;
}

/* The app moves on while we read. A call keeps what it was first seen to wait for, so that it counts once. If that was
 * a call which ended before we came to it, the next one stands in. */
static bool may_attach(const struct await_tree *tree, const struct known_call *known, struct v8_awaiter now) {
    bool has_stayed = known->site == now.site % SITES;
    if (known->awaits_a_call)
        return !now.is_direct && has_stayed && census.pass == 0;
    return has_stayed || tree->nodes[known->node].calling_sites & site_bit(known->site);
}

/* Read afresh: a call in a copy may have ended since, and its awaiter have gone on to a wait of another kind. */
static void learn_calling_site(struct await_node *awaiter_node, struct v8_reader *reader, const struct link *link) {
    struct v8_await await;
    if (awaiter_node->calling_sites & site_bit(link->awaiter.site))
        return;
    reader->blocks = NULL;
    struct v8_awaiter now =
        v8_await_at(reader, link->call, &await) ? v8_awaiter_of(reader, await.promise) : (struct v8_awaiter){0};
    if (now.call == link->awaiter.call && v8_await_at(reader, link->call, &await))
        awaiter_node->calling_sites |= site_bit(now.site);
    reader->blocks = blocks;
}

/* A chain counts at its end. */
static void attach(struct await_tree *tree, struct v8_reader *reader, struct known_call *known,
                   const struct link *link) {
    tree->nodes[known->node].counting -= !known->awaits_a_call;
    known->awaits_a_call = true;
    learn_calling_site(&tree->nodes[known->node], reader, link);
}

/* Adds the call and those that await it, which must be read now, before it ends. */
static void add_chain(struct await_tree *tree, struct v8_reader *reader, struct v8_await await) {
    struct chain chain;
    struct known_call *above = read_chain(reader, await, &chain);
    if (above ? !may_attach(tree, above, chain.links[chain.length - 1].awaiter) : census.pass > 0)
        return;
    unsigned node = above ? above->node : AWAIT_ROOT;
    if (!above && chain.length == MAX_CHAIN)
        node = await_tree_child(tree, AWAIT_ROOT, frame_marker(MARKER_TRUNCATED));
    while (chain.length--) {
        const struct link *link = &chain.links[chain.length];
        struct known_call *entry = entry_for(link->call);
        if (entry->word_address) /* calls that await each other in a ring */
            continue;
        if (above)
            attach(tree, reader, above, link);
        node = await_tree_child(tree, node, link->frame);
        tree->nodes[node].counting++;
        *entry = (struct known_call){.word_address = link->call / V8_WORD, .site = link->site % SITES, .node = node};
        census.calls->used_slots[census.call_count++] = entry - census.calls->slots;
        above = entry;
    }
}

static bool add_call(struct await_tree *tree, struct v8_reader *reader, uintptr_t call) {
    struct v8_await await;
    if ((census.calls && entry_for(call)->word_address) || !v8_await_at(reader, call, &await))
        return true;
    if (!census.calls)
        census.calls = room_map(sizeof *census.calls);
    if (!census.calls || census.call_count >= MAX_CALLS)
        return false;
    add_chain(tree, reader, await);
    return true;
}

/* Between collections, half of the young generation holds only what the last one left behind. Passes after the first
 * look for new calls, which are in the other half. */
static bool is_worth_reading(struct v8_reader *reader, uintptr_t page) {
    uint64_t header[2] = {0};
    v8_read_remote(reader, page, header, sizeof header);
    uint64_t flags = header[v8_layout.page_flags / V8_WORD];
    return (header[0] || header[1]) && !(flags & PAGE_IS_FROM_SPACE) && (census.pass == 0 || flags & PAGE_IS_TO_SPACE);
}

/* False if there are too many calls. What was made together lies together, so one copy of the page shows a call and
 * its neighbours as of one moment, however soon they end. */
static bool scan_page(struct await_tree *tree, struct v8_reader *reader, uintptr_t page) {
    if (!is_worth_reading(reader, page))
        return true;
    size_t size = v8_read_remote(reader, page, page_copy, V8_PAGE_BYTES);
    v8_blocks_forget(blocks);
    blocks->copy = (struct v8_copy){page, size, page_copy};
    for (size_t at = 0; at * V8_WORD + sizeof(struct v8_async_call) <= size; at++)
        if (v8_may_be_suspended((const struct v8_async_call *)&page_copy[at]) &&
            !add_call(tree, reader, page + at * V8_WORD))
            return false;
    return true;
}

enum census_state census_begin(struct await_tree *tree) {
    census.collections = v8_collections.begun;
    census.pass = census.next_page = census.call_count = census.calls_before_pass = 0;
    if (v8_collections.under_way)
        return CENSUS_SPOILED;
    if (!helper_may_open_files() || !v8_pages_list(pages))
        return CENSUS_UNREADABLE;
    v8_blocks_forget_maps(blocks);
    await_tree_begin_count(tree);
    return pages->count > V8_MAX_PAGES ? CENSUS_TOO_LARGE : CENSUS_GOES_ON;
}

/* A call that was made in a page that we had passed leaves its awaiter looking like the end of a chain. */
static bool begin_another_pass(const struct await_tree *tree) {
    bool has_found_more = census.call_count > census.calls_before_pass;
    census.calls_before_pass = census.call_count;
    census.next_page = 0;
    return has_found_more && ++census.pass < MAX_PASSES && await_tree_may_lack_calls(tree);
}

/* A call that has gone on from an await of other calls was most likely waiting for one that we never saw. */
static void mark_missed_calls(struct await_tree *tree, struct v8_reader *reader) {
    v8_blocks_forget(blocks);
    for (unsigned i = 0; i < census.call_count && !helper_must_end(); i++) {
        const struct known_call *known = &census.calls->slots[census.calls->used_slots[i]];
        struct v8_await now;
        if (known->awaits_a_call || !(tree->nodes[known->node].calling_sites & site_bit(known->site)) ||
            (v8_await_at(reader, (uintptr_t)known->word_address * V8_WORD, &now) && now.site % SITES == known->site))
            continue;
        tree->nodes[known->node].counting--;
        tree->nodes[await_tree_child(tree, known->node, v8_made_up_frame(reader, "[brief call]"))].counting++;
    }
}

static enum census_state scan_pages(struct await_tree *tree, struct v8_reader *reader) {
    int64_t end = agent_clock(CLOCK_MONOTONIC) + STEP_NS;
    while (census.next_page < pages->count || begin_another_pass(tree)) {
        if (agent_clock(CLOCK_MONOTONIC) > end)
            return CENSUS_GOES_ON;
        if (!scan_page(tree, reader, pages->starts[census.next_page++]))
            return CENSUS_TOO_LARGE;
        if (reader->memory_fd < 0)
            return CENSUS_UNREADABLE;
        if (v8_collections.begun != census.collections)
            return CENSUS_SPOILED;
    }
    mark_missed_calls(tree, reader);
    if (v8_collections.begun != census.collections)
        return CENSUS_SPOILED;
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
        room_unmap(census.calls, sizeof *census.calls);
    census.calls = NULL;
}
