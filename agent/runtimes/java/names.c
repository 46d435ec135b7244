#include "agent/runtimes/java/names.h"

#include "agent/runtimes/java/stream.h"

enum { CACHE_SLOTS = 1 << 14, NAME_SLOTS = 1 << 16, NAME_TRIES = 16, PLACE_BITS = 22, LINE_BITS = 16, LINK_BITS = 26 };
enum { HAS_LINE_TABLE = 1, LONG_LINE_ENTRY = 0xff, MAX_LINE_ENTRIES = UINT16_MAX, MAX_METHOD_BYTES = 256 };
#define LOW_BITS(value, bits) ((value) & ((UINT64_C(1) << (bits)) - 1))

/* An entry is whole when `check` is the key XORed with the value, so a torn one is a miss. */
static struct { _Atomic uint64_t check, value; } cache[CACHE_SLOTS];

/* The top of a name's hash, and its place. By text, so that classes that are loaded over and over cost nothing. */
static _Atomic uint64_t places[NAME_SLOTS];
static _Atomic uint64_t places_salt;

struct java_reader java_reader_for(struct segment *segment) {
    uint64_t salt = java_mix((uintptr_t)segment, agent_process.generation), before = places_salt;
    if (UNLIKELY(salt != before) && atomic_compare_exchange_strong(&places_salt, &before, salt) && before)
        for (size_t i = 0; i < NAME_SLOTS; i++)
            atomic_store_explicit(&places[i], 0, memory_order_relaxed);
    return (struct java_reader){.segment = segment, .salt = salt};
}

bool java_recall(uint64_t key, uint64_t *frame, uint32_t *link) {
    uint64_t value = atomic_load_explicit(&cache[key % CACHE_SLOTS].value, memory_order_acquire);
    if (!value || atomic_load_explicit(&cache[key % CACHE_SLOTS].check, memory_order_relaxed) != (key ^ value))
        return false;
    *frame = frame_make(FRAME_NAMED, LOW_BITS(value, PLACE_BITS), LOW_BITS(value >> PLACE_BITS, LINE_BITS));
    *link = value >> (PLACE_BITS + LINE_BITS);
    return true;
}

void java_remember(uint64_t key, uint64_t frame, uint32_t link) {
    if (frame_form(frame) != FRAME_NAMED || link >> LINK_BITS)
        return;
    uint64_t value = ((uint64_t)link << LINE_BITS | LOW_BITS(frame, LINE_BITS)) << PLACE_BITS | frame_name(frame);
    atomic_store_explicit(&cache[key % CACHE_SLOTS].check, key ^ value, memory_order_relaxed);
    atomic_store_explicit(&cache[key % CACHE_SLOTS].value, value, memory_order_release);
}

/* ---- Names ---- */

struct text {
    const char *start;
    size_t length;
};

static uint64_t hash_text(uint64_t hash, struct text text) {
    for (size_t at = 0; at < text.length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text.start + at, text.length - at < sizeof word ? text.length - at : sizeof word);
        hash = java_mix(hash, word);
    }
    return java_mix(hash, text.length);
}

static uint64_t named_frame(struct java_reader *reader, struct text name, struct text file, unsigned line) {
    uint64_t hash = hash_text(hash_text(reader->salt, name), file), entry = 0;
    _Atomic uint64_t *slot = NULL;
    for (unsigned try = 0; try < NAME_TRIES; try++) {
        slot = &places[(hash + try) % NAME_SLOTS];
        if (!(entry = *slot))
            break;
        if (entry >> PLACE_BITS == hash >> PLACE_BITS)
            return frame_make(FRAME_NAMED, LOW_BITS(entry, PLACE_BITS), line);
    }
    uint32_t place = segment_add_name(reader->segment, name.start, name.length, file.start, file.length, 0);
    if (!place)
        return frame_marker(MARKER_NAMES_FULL);
    *slot = hash >> PLACE_BITS << PLACE_BITS | place;
    return frame_make(FRAME_NAMED, place, line);
}

uint64_t java_label(struct java_reader *reader, const char *text, size_t length) {
    char name[80] = "[";
    length = length < sizeof name - 2 ? length : sizeof name - 2;
    memcpy(name + 1, text, length);
    name[length + 1] = ']';
    return named_frame(reader, (struct text){name, length + 2}, (struct text){"", 0}, 0);
}

bool java_frame_begins(const struct segment *segment, uint64_t frame, const char *prefix) {
    if (frame_form(frame) != FRAME_NAMED || frame_name(frame) >= NAMES_WORDS)
        return false;
    const struct name *name = (const struct name *)&segment->names[frame_name(frame)];
    size_t length = strlen(prefix);
    return name->first_length >= length && memcmp(name->text, prefix, length) == 0;
}

static struct text symbol_text(struct prober *prober, uintptr_t symbol) {
    size_t length = symbol % sizeof(uintptr_t) ? 0 : peek_short(prober, symbol + java_layout.symbol_length);
    length = length < NAME_MAX_BYTES ? length : NAME_MAX_BYTES;
    bool readable = length && memory_readable(prober, symbol + java_layout.symbol_text, length);
    return readable ? (struct text){(const char *)symbol + java_layout.symbol_text, length} : (struct text){"", 0};
}

static bool ends_with(struct text text, const char *suffix) {
    size_t length = strlen(suffix);
    return text.length >= length && memcmp(text.start + text.length - length, suffix, length) == 0;
}

/* The VM puts addresses and counters in the names of classes that it generates. With them, no two pods would merge. */
static struct text without_serial(struct text name) {
    const char *plus = memchr(name.start, '+', name.length);
    if (plus && name.start + name.length - plus > 3 && plus[1] == '0' && plus[2] == 'x')
        name.length = (size_t)(plus - name.start);
    struct text stem = name;
    while (stem.length && stem.start[stem.length - 1] >= '0' && stem.start[stem.length - 1] <= '9')
        stem.length--;
    if (ends_with(stem, "$$Lambda$"))
        return (struct text){stem.start, stem.length - 1};
    bool is_counted = ends_with(stem, "/GeneratedMethodAccessor") || ends_with(stem, "ConstructorAccessor") ||
                      ends_with(stem, "/$Proxy");
    return is_counted ? stem : name;
}

/* ---- Methods ---- */

struct method {
    uintptr_t body, pool, class, class_name, name;
    uintptr_t code, code_size;
};

static uintptr_t pool_entry(struct prober *prober, uintptr_t pool, unsigned index) {
    return index ? peek_word(prober, pool + java_layout.pool_bytes + index * sizeof(uintptr_t)) : 0;
}

static bool read_method(struct prober *prober, uintptr_t address, struct method *method) {
    const struct java_layout *vm = &java_layout;
    method->body = peek_word(prober, address + vm->body);
    method->pool = peek_word(prober, method->body + vm->body_pool);
    method->code = method->body + vm->body_bytes;
    method->code_size = peek_short(prober, method->body + vm->body_code_size);
    unsigned name_index = peek_short(prober, method->body + vm->body_name);
    method->class = peek_word(prober, method->pool + vm->pool_class);
    method->name = pool_entry(prober, method->pool, name_index);
    method->class_name = peek_word(prober, method->class + vm->class_name);
    uintptr_t all = address | method->body | method->pool | method->class | method->class_name | method->name;
    return method->class_name && method->name && all % sizeof(uintptr_t) == 0;
}

static unsigned line_of(struct prober *prober, const struct method *method, uint32_t bci) {
    if (!(peek_short(prober, method->body + java_layout.body_flags) & HAS_LINE_TABLE))
        return 0;
    struct java_stream stream = {prober, method->code + method->code_size, false};
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (unsigned count = 0, byte; count < MAX_LINE_ENTRIES && (byte = stream_byte(&stream)); count++) {
        start += byte == LONG_LINE_ENTRY ? stream_signed(&stream) : byte >> 3;
        line += byte == LONG_LINE_ENTRY ? stream_signed(&stream) : byte & 7;
        if (start == bci)
            return (uint16_t)line;
        if (start < bci && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return (uint16_t)best_line;
}

__attribute__((noinline)) static uint64_t describe(struct java_reader *reader, const struct method *method,
                                                   uint32_t bci) {
    struct prober *prober = &reader->prober;
    struct text class = without_serial(symbol_text(prober, method->class_name));
    struct text name = symbol_text(prober, method->name);
    if (!class.length || !name.length)
        return 0;
    char whole[NAME_MAX_BYTES];
    name.length = name.length < MAX_METHOD_BYTES ? name.length : MAX_METHOD_BYTES;
    size_t length = class.length + name.length < sizeof whole ? class.length : sizeof whole - name.length - 1;
    for (size_t i = 0; i < length; i++)
        whole[i] = class.start[i] == '/' ? '.' : class.start[i];
    whole[length++] = '.';
    memcpy(whole + length, name.start, name.length);
    length += name.length;
    if (memchr(whole, 0, length)) /* the JVM's UTF-8 has no such byte */
        return 0;

    uintptr_t source = java_layout.pool_source != ABSENT ? method->pool + java_layout.pool_source
                                                         : method->class + java_layout.class_source;
    struct text file = symbol_text(prober, pool_entry(prober, method->pool, peek_short(prober, source)));
    return named_frame(reader, (struct text){whole, length}, file, line_of(prober, method, bci));
}

uint64_t java_method_frame(struct java_reader *reader, uintptr_t address, uint32_t bci) {
    struct method method;
    return read_method(&reader->prober, address, &method) ? describe(reader, &method, bci) : 0;
}

uint64_t java_interpreted_frame(struct java_reader *reader, uintptr_t address, uintptr_t bcp, uintptr_t other_bcp) {
    struct method method;
    if (!read_method(&reader->prober, address, &method))
        return 0;
    uintptr_t bci = bcp - method.code < method.code_size ? bcp - method.code : other_bcp - method.code;
    bci = bci < method.code_size ? bci : 0;
    /* Once a class is unloaded another may come to have all its addresses, so the names' texts are in the key. */
    uint64_t frame, key = java_mix(reader->salt ^ address, bci);
    key = hash_text(key, symbol_text(&reader->prober, method.class_name));
    key = hash_text(key, symbol_text(&reader->prober, method.name));
    uint32_t link;
    if (!java_recall(key, &frame, &link)) {
        frame = describe(reader, &method, (uint32_t)bci);
        java_remember(key, frame, 0);
    }
    return frame;
}
