#include "agent/runtimes/java/stubs.h"

enum { MAX_STUBS = 2048, MAX_STUB_NAME_BYTES = 64, MAX_SEARCH_BYTES = 256 * 1024 };

/* Releases rename their stubs, and CPUs get different variants of them, so a frame names only the job. The first row
 * whose text is in the VM's name wins. */
static const struct {
    const char *text, *job;
} intrinsics[] = {
    {"arraycopy", "arraycopy"},
    {"_fill", "array fill"},
    {"setmemory", "array fill"},
    {"vectorizedmismatch", "array mismatch"},
    {"indexof", "indexOf"},
    {"crc32c", "CRC32C"},
    {"crc32", "CRC32"},
    {"adler32", "Adler32"},
    {"base64", "Base64"},
    {"implencode", "Base64"},
    {"impldecode", "Base64"},
    {"md5", "MD5"},
    {"sha1", "SHA-1"},
    {"sha256", "SHA-256"},
    {"sha512", "SHA-512"},
    {"sha3", "SHA-3"},
    {"keccak", "SHA-3"},
    {"aescrypt", "AES"},
    {"ghash", "GHASH"},
    {"chacha20", "ChaCha20"},
    {"poly1305", "Poly1305"},
    {"intpoly", "elliptic curve"},
    {"kyber", "ML-KEM"},
    {"dilithium", "ML-DSA"},
    {"tolen", "BigInteger multiply"},
    {"muladd", "BigInteger multiply"},
    {"shiftworker", "BigInteger shift"},
    {"fmod", "remainder"},
    {"_fixup", "number conversion"},
    {"float16", "number conversion"},
    {"f2hf", "number conversion"},
    {"hf2f", "number conversion"},
    {"secondary_supers", "type check"},
    {"entry_barrier", "entry barrier"},
    {"cont thaw", "thread switch"},
    {"cont_", "thread switch"},
};

/* These are called `sin`, `libmSin` or `dsin`. */
static const char *const math_functions[] = {"sin", "cos", "tan", "tanh", "exp", "log", "log10", "pow", "cbrt"};

/* The address of StubCodeDesc::_list. Compilers add their stubs later, at its head. Nothing leaves it. */
static _Atomic uintptr_t list;

struct stub {
    uintptr_t next, name, begin, end;
};

static struct stub stub_at(struct prober *prober, uintptr_t address) {
    enum { NEXT_STUB, GROUP, NAME, BEGIN, END, MAX_WORDS = END + 2 };
    uintptr_t words[MAX_WORDS];
    unsigned index_words = java_layout.version == 8; /* between the name and the bounds */
    if (address % WORD || !memory_read(prober, address, words, (END + 1 + index_words) * WORD))
        return (struct stub){0};
    return (struct stub){words[NEXT_STUB], words[NAME], words[BEGIN + index_words], words[END + index_words]};
}

/* Its name's address; or 0. */
static uintptr_t stub_holding(struct prober *prober, uintptr_t first, uintptr_t pc) {
    struct stub stub = {.next = first};
    for (unsigned count = 0; stub.next && count < MAX_STUBS; count++) {
        stub = stub_at(prober, stub.next);
        if (!java_code_holds(stub.begin))
            break;
        if (pc >= stub.begin && pc < stub.end)
            return stub.name;
    }
    return 0;
}

static void copy_in_lower_case(struct prober *prober, uintptr_t name, char out[MAX_STUB_NAME_BYTES]) {
    size_t length = memory_string_length(prober, name, MAX_STUB_NAME_BYTES - 1);
    for (size_t i = 0; i < length; i++) {
        char letter = ((const char *)name)[i];
        out[i] = letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
    }
    out[length] = '\0';
}

static bool contains(const char *name, const char *text) {
    for (size_t length = strlen(text); *name; name++)
        if (strncmp(name, text, length) == 0)
            return true;
    return false;
}

static bool is_list(struct prober *near, uintptr_t variable) {
    struct prober prober = {0};
    char name[MAX_STUB_NAME_BYTES];
    uintptr_t first = peek_word(near, variable);
    copy_in_lower_case(&prober, stub_holding(&prober, first, word_at(java_layout.call_stub_return)), name);
    return contains(name, "call_stub");
}

/* The list is not exported, but the linker puts it near the call stub's variable, and only it leads to that stub. */
void java_stubs_learn(void) {
    struct prober below = {0}, above = {0};
    uintptr_t middle = java_layout.call_stub_return;
    for (uintptr_t distance = WORD; java_code_ready() && !list && distance < MAX_SEARCH_BYTES; distance += WORD) {
        if (is_list(&below, middle - distance))
            list = middle - distance;
        else if (is_list(&above, middle + distance))
            list = middle + distance;
    }
    if (!list)
        agent_report(
            "intrinsics such as Math.sin show as [StubRoutines], because this JVM's list of them was not found");
}

static const char *without_prefix(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

static const char *job_of(const char *name) {
    const char *function = without_prefix(without_prefix(name, "libm"), "d");
    for (size_t i = 0; i < LENGTH_OF(math_functions); i++)
        if (strcmp(function, math_functions[i]) == 0)
            return math_functions[i];
    for (size_t i = 0; i < LENGTH_OF(intrinsics); i++)
        if (contains(name, intrinsics[i].text))
            return intrinsics[i].job;
    return NULL;
}

static uint64_t label_of(struct java_reader *reader, const char *kind, const char *name) {
    char text[2 * MAX_STUB_NAME_BYTES];
    size_t kind_length = strlen(kind), name_length = strlen(name);
    memcpy(text, kind, kind_length + 1);
    memcpy(text + kind_length, name, name_length + 1);
    return java_label(reader, text, kind_length + name_length);
}

/* 0 if the list has none there. */
static uint64_t listed_frame(struct java_reader *reader, uintptr_t pc) {
    char name[MAX_STUB_NAME_BYTES];
    copy_in_lower_case(&reader->prober, list ? stub_holding(&reader->prober, word_at(list), pc) : 0, name);
    if (!name[0])
        return 0;
    const char *job = job_of(name);
    return job ? label_of(reader, "intrinsic ", job) : label_of(reader, "stub ", name);
}

uint64_t java_stub_frame(struct java_reader *reader, const struct java_blob *blob, uintptr_t pc) {
    static const char shared[] = "StubRoutines"; /* what follows differs between releases */
    size_t length = memory_string_length(&reader->prober, blob->name, NAME_MAX_BYTES);
    if (length < sizeof shared - 1 || memcmp((const void *)blob->name, shared, sizeof shared - 1) != 0)
        return java_label(reader, (const char *)blob->name, length);
    uint64_t frame, key = java_mix(reader->salt ^ pc, blob->name);
    uint32_t link;
    if (java_recall(key, &frame, &link))
        return frame;
    frame = listed_frame(reader, pc);
    if (!frame)
        return JAVA_LABEL(reader, shared);
    java_remember(key, frame, 0);
    return frame;
}
