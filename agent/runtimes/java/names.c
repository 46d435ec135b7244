#include "agent/runtimes/java/names.h"

#include "agent/core/room.h"
#include "agent/runtimes/java/stream.h"
#include "agent/runtimes/shared/memo.h"
#include "agent/runtimes/shared/places.h"
#include "agent/runtimes/shared/text.h"

enum { CACHE_ENTRIES = 1 << 14, LINK_BITS = 26 };
enum { HAS_LINE_TABLE = 1, LONG_LINE_ENTRY = 0xff, MAX_LINE_ENTRIES = UINT16_MAX, MAX_METHOD_BYTES = 256 };

LARGE_TABLE(struct memo, cache, CACHE_ENTRIES);

union remembered {
    struct {
        uint64_t place : PLACE_BITS, line : 16, link : LINK_BITS;
    };
    uint64_t word;
};

struct java_reader java_reader_for(struct segment *segment) {
    return (struct java_reader){.segment = segment, .salt = java_mix((uintptr_t)segment, agent_process.generation)};
}

bool java_recall(uint64_t key, uint64_t *frame, uint32_t *link) {
    union remembered found;
    if (!memo_get(&cache[key % CACHE_ENTRIES], key, &found.word) || !found.word)
        return false;
    *frame = frame_make(FRAME_NAMED, found.place, found.line);
    *link = found.link;
    return true;
}

void java_remember(uint64_t key, uint64_t frame, uint32_t link) {
    if (frame_form(frame) != FRAME_NAMED || link >> LINK_BITS)
        return;
    union remembered value = {{.place = frame_name(frame), .line = (uint16_t)frame, .link = link}};
    memo_put(&cache[key % CACHE_ENTRIES], key, value.word);
}

/* ---- Names ---- */

struct text {
    const char *start;
    size_t length;
};

static uint64_t hash_text(uint64_t seed, struct text text) {
    return hash_bytes(text.start, text.length, seed);
}

static uint64_t named_frame(struct java_reader *reader, struct text name, struct text file, unsigned line) {
    return frame_at_place(place_of_name(reader->segment, name.start, name.length, file.start, file.length), line);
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
    for (unsigned count = 0; count < MAX_LINE_ENTRIES; count++) {
        unsigned byte = stream_byte(&stream);
        if (!byte)
            break;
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

static uint32_t bytecode_index(const struct method *method, uintptr_t bcp, uintptr_t other_bcp) {
    if (bcp - method->code < method->code_size)
        return bcp - method->code;
    return other_bcp - method->code < method->code_size ? other_bcp - method->code : 0;
}

uint64_t java_interpreted_frame(struct java_reader *reader, uintptr_t address, uintptr_t bcp, uintptr_t other_bcp) {
    struct method method;
    if (!read_method(&reader->prober, address, &method))
        return 0;
    uint32_t bci = bytecode_index(&method, bcp, other_bcp);
    /* Once a class is unloaded another may come to have all its addresses, so the names' texts are in the key. */
    uint64_t frame, key = java_mix(reader->salt ^ address, bci);
    key = hash_text(key, symbol_text(&reader->prober, method.class_name));
    key = hash_text(key, symbol_text(&reader->prober, method.name));
    uint32_t link;
    if (!java_recall(key, &frame, &link)) {
        frame = describe(reader, &method, bci);
        java_remember(key, frame, 0);
    }
    return frame;
}
