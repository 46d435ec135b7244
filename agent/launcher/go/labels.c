#include "agent/launcher/go/labels.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/core/writer.h"

/* A name in the segment is never freed, and a label such as a request's id has no end of values. */
enum { KEY_BYTES = 64, VALUE_BYTES = 128, MAX_KEYS = 32, MAX_VALUES_OF_KEY = 256, MAX_PAIRS = 2048 };
enum { FIRST_MINOR_WITH_LIST = 24 };
#define OTHER_VALUES "[other]"

struct pair {
    struct go_string key, value;
};

struct set {
    size_t count;
    struct pair pairs[MAX_LABELS];
};

static struct {
    const struct go_layout *layout;
    size_t key_count, pair_count;
    struct key {
        uint64_t hash;
        uint32_t values, other; /* how many it has, and the name of the pair that stands for any more */
    } keys[MAX_KEYS];
    struct named_pair {
        uint64_t hash;
        uint32_t name;
    } pairs[2 * MAX_PAIRS];
} labels;

void labels_start(const struct go_layout *layout) {
    if (labels.key_count)
        memset(&labels, 0, sizeof labels);
    labels.layout = layout && layout->has_goroutines && go_layout_is_tested(layout) ? layout : NULL;
}

uint64_t labels_of(const struct app *app, uint64_t goroutine) {
    return labels.layout && goroutine ? app_word(app, goroutine + labels.layout->at.labels) : 0;
}

/* ---- The runtime's two forms of a set ---- */

static void read_list(const struct app *app, uint64_t address, struct set *set) {
    struct {
        uint64_t pairs, length, capacity;
    } list;
    if (!app_read(app, address, &list, sizeof list) || list.length > list.capacity)
        return;
    size_t count = MIN(list.length, MAX_LABELS);
    set->count = app_read(app, list.pairs, set->pairs, count * sizeof *set->pairs) ? count : 0;
}

enum { SLOTS = 8, LEAST_TAG_IN_USE = 5, MAX_BUCKET_BITS = 2, MAX_CHAIN = 4 };

struct map_bucket {
    uint8_t tags[SLOTS];
    struct go_string keys[SLOTS], values[SLOTS];
    uint64_t overflow;
};

static void read_map_buckets(const struct app *app, uint64_t first, size_t count, struct set *set) {
    for (size_t i = 0; first && i < count; i++) {
        struct map_bucket bucket = {.overflow = first + i * sizeof bucket};
        for (unsigned link = 0; link < MAX_CHAIN && app_read(app, bucket.overflow, &bucket, sizeof bucket); link++)
            for (size_t slot = 0; slot < SLOTS && set->count < MAX_LABELS; slot++)
                if (bucket.tags[slot] >= LEAST_TAG_IN_USE)
                    set->pairs[set->count++] = (struct pair){bucket.keys[slot], bucket.values[slot]};
    }
}

static void read_map(const struct app *app, uint64_t address, struct set *set) {
    struct {
        uint64_t count;
        uint8_t flags, bucket_bits;
        uint16_t overflows;
        uint32_t seed;
        uint64_t buckets, old_buckets; /* the second are half as many, and may not all have moved yet */
    } map;
    if (!app_read(app, app_word(app, address), &map, sizeof map))
        return;
    size_t buckets = (size_t)1 << MIN(map.bucket_bits, MAX_BUCKET_BITS);
    read_map_buckets(app, map.buckets, buckets, set);
    read_map_buckets(app, map.old_buckets, buckets / 2, set);
}

/* ---- Names ---- */

static uint64_t hash_text(uint64_t hash, const char *text, size_t length) {
    const uint64_t prime = UINT64_C(0x100000001b3);
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * prime;
    return (hash ^ ~(uint64_t)length) * prime;
}

static struct key *find_key(uint64_t hash) {
    for (struct key *key = labels.keys; key < labels.keys + labels.key_count; key++)
        if (key->hash == hash)
            return key;
    if (labels.key_count == MAX_KEYS)
        return NULL;
    labels.keys[labels.key_count].hash = hash;
    return &labels.keys[labels.key_count++];
}

/* Or the empty place where it belongs. */
static struct named_pair *find_pair(uint64_t hash) {
    const size_t slots = sizeof labels.pairs / sizeof *labels.pairs;
    size_t slot = (hash >> 32) % slots;
    while (labels.pairs[slot].name && labels.pairs[slot].hash != hash)
        slot = (slot + 1) % slots;
    return &labels.pairs[slot];
}

static void report_too_many(const struct app *app) {
    segment_report(app->segment, "its goroutine labels have too many keys or values, so later keys are left out and "
                                 "later values show as " OTHER_VALUES "; keep ids out of pprof.Labels");
}

/* 0 if it is left out. */
static uint32_t name_of(const struct app *app, const struct pair *pair) {
    char key_text[KEY_BYTES], value[VALUE_BYTES];
    size_t key_length = MIN(pair->key.length, KEY_BYTES), length = MIN(pair->value.length, VALUE_BYTES);
    if (!key_length || !length || !app_read(app, pair->key.address, key_text, key_length) ||
        !app_read(app, pair->value.address, value, length))
        return 0;
    uint64_t key_hash = hash_text(0, key_text, key_length), hash = hash_text(key_hash, value, length);
    struct named_pair *known = find_pair(hash);
    if (known->name)
        return known->name;
    struct key *key = find_key(key_hash);
    if (key && key->values < MAX_VALUES_OF_KEY && labels.pair_count < MAX_PAIRS) {
        key->values++;
        labels.pair_count++;
        *known = (struct named_pair){hash, segment_add_name(app->segment, key_text, key_length, value, length, 0)};
        return known->name;
    }
    report_too_many(app);
    if (key && !key->other)
        key->other = segment_add_name(app->segment, key_text, key_length, OTHER_VALUES, strlen(OTHER_VALUES), 0);
    return key ? key->other : 0;
}

static int in_order(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

size_t labels_add(const struct app *app, uint64_t set_address, uint64_t *frames, size_t depth) {
    if (!set_address || !labels.layout)
        return depth;
    struct set set = {0};
    (labels.layout->minor >= FIRST_MINOR_WITH_LIST ? read_list : read_map)(app, set_address, &set);
    if (depth + set.count > STACK_MAX_DEPTH) {
        depth = STACK_MAX_DEPTH - set.count;
        frames[depth - 1] = frame_marker(MARKER_TRUNCATED);
    }
    size_t count = 0;
    for (size_t i = 0; i < set.count; i++) {
        uint32_t name = name_of(app, &set.pairs[i]);
        if (name)
            frames[depth + count++] = frame_make(FRAME_LABEL, name, 0);
    }
    qsort(frames + depth, count, sizeof *frames, in_order); /* a map has none, and equal sets must add up */
    return depth + count;
}
