#include "webhook/registry/documents.h"

#include <errno.h>
#include <openssl/evp.h>

#include "webhook/decisions/text/words.h"

#define PRELOAD_PREFIX "LD_PRELOAD="

enum { ALGORITHM_BYTES = sizeof "sha256:" - 1, NODE_OVERHEAD_BYTES = sizeof(cJSON) + 48 };

/* ---- Digests ---- */

static const EVP_MD *algorithm_of(const char *digest) {
    if (text_starts_with(digest, "sha256:"))
        return EVP_sha256();
    return text_starts_with(digest, "sha512:") ? EVP_sha512() : NULL;
}

bool digest_is_valid(const char *digest) {
    const EVP_MD *algorithm = algorithm_of(digest);
    size_t digits = algorithm ? 2 * (size_t)EVP_MD_get_size(algorithm) : 0;
    return algorithm && strspn(digest + ALGORITHM_BYTES, "0123456789abcdef") == digits &&
           !digest[ALGORITHM_BYTES + digits];
}

/* `like` begins with the algorithm's name. */
static void write_digest(const char *like, const char *bytes, size_t length, char *digest) {
    unsigned char hash[EVP_MAX_MD_SIZE];
    unsigned hash_length = 0;
    EVP_Digest(bytes, length, hash, &hash_length, algorithm_of(like), NULL);
    digest += sprintf(digest, "%.*s", ALGORITHM_BYTES, like);
    for (unsigned i = 0; i < hash_length; i++)
        digest += sprintf(digest, "%02x", hash[i]);
}

bool digest_matches(const char *digest, const char *bytes, size_t length) {
    char actual[REGISTRY_DIGEST_BYTES];
    if (!digest_is_valid(digest))
        return false;
    write_digest(digest, bytes, length, actual);
    return text_is(actual, digest);
}

void digest_compute(const char *bytes, size_t length, char digest[REGISTRY_DIGEST_BYTES]) {
    write_digest("sha256:", bytes, length, digest);
}

/* ---- Reading as the node does ---- */

/* Container runtimes are written in Go, which reads keys in any letter case and merges repeated ones. What we read
 * must be what the node reads, so a repeated key makes the whole document ambiguous. */
struct reader {
    bool is_ambiguous;
};

/* NULL if it is absent or null. */
static const cJSON *member(struct reader *reader, const cJSON *object, const char *key) {
    const cJSON *found = NULL;
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next) {
        if (strcasecmp(item->string, key) != 0)
            continue;
        reader->is_ambiguous |= found != NULL;
        found = item;
    }
    return cJSON_IsNull(found) ? NULL : found;
}

static const char *text_member(struct reader *reader, const cJSON *object, const char *key) {
    return cJSON_GetStringValue(member(reader, object, key)) ?: "";
}

/* As Kubernetes names it; "" if it is no plain word. */
static const char *architecture_of(struct reader *reader, const cJSON *platform) {
    const char *name = text_member(reader, platform, "architecture");
    if (words_find(WORDS("amd64", "x86_64", "x86-64"), span_of(name)) >= 0)
        return "amd64";
    if (words_find(WORDS("arm64", "aarch64"), span_of(name)) >= 0)
        return "arm64";
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789");
    return name[length] || length >= ARCHITECTURE_BYTES ? "" : name;
}

static bool is_for_linux(struct reader *reader, const cJSON *platform) {
    const char *system = text_member(reader, platform, "os");
    return !*system || strcasecmp(system, "linux") == 0;
}

/* ---- Manifests and indexes ---- */

static bool add_descriptor(struct reader *reader, const cJSON *node, const char *architecture, struct descriptors *out,
                           struct error *err) {
    const char *digest = text_member(reader, node, "digest");
    double size = cJSON_GetNumberValue(member(reader, node, "size"));
    if (!digest_is_valid(digest) || !(size > 0))
        return error_set(err, EINVAL, "sent a manifest with a bad digest or size in it");
    if (size > DOCUMENT_MAX_BYTES)
        return error_set(err, EFBIG, "has a manifest or configuration over the limit of %d bytes", DOCUMENT_MAX_BYTES);
    if (out->count == COUNT_OF(out->items))
        return error_set(err, E2BIG, "lists more than the limit of %d platforms", IMAGE_MAX_PLATFORMS);
    struct descriptor *added = &out->items[out->count++];
    *added = (struct descriptor){.size = (size_t)size};
    snprintf(added->digest, sizeof added->digest, "%s", digest);
    snprintf(added->architecture, sizeof added->architecture, "%s", architecture);
    return true;
}

/* Adds the entries of one architecture. "" stands for those that name no platform, which suit every node. */
static bool add_entries(struct reader *reader, const cJSON *entries, const char *architecture, struct descriptors *out,
                        struct error *err) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        const cJSON *platform = member(reader, entry, "platform");
        bool is_attachment = member(reader, entry, "artifactType") && !platform;
        is_attachment |= json_at(entry, "annotations", "vnd.docker.reference.type") != NULL;
        bool is_wanted = is_for_linux(reader, platform) && text_is(architecture_of(reader, platform), architecture);
        if (is_wanted && !is_attachment && !add_descriptor(reader, entry, architecture, out, err))
            return false;
    }
    return true;
}

static bool read_index(struct reader *reader, const cJSON *entries, struct descriptors *out, struct error *err) {
    /* A node falls back on 32 bits when the index has nothing better. */
    static const struct { const char *own, *fallback; } nodes[] = {{"amd64", "386"}, {"arm64", "arm"}};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        size_t before = out->count;
        if (!add_entries(reader, entries, nodes[i].own, out, err) ||
            (out->count == before && !add_entries(reader, entries, nodes[i].fallback, out, err)))
            return false;
    }
    return add_entries(reader, entries, "", out, err);
}

static bool read_image_manifest(struct reader *reader, const cJSON *configuration, struct descriptors *out,
                                struct error *err) {
    const char *const *image_types =
        WORDS("application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json",
              "application/octet-stream");
    if (words_find(image_types, span_of(text_member(reader, configuration, "mediaType"))) < 0)
        return true; /* a chart, a signature or the like, and so no platform */
    if (!add_descriptor(reader, configuration, "", out, err))
        return false;
    out->items[0].is_configuration = true;
    return true;
}

bool manifest_read(const char *text, size_t length, struct descriptors *out, struct error *err) {
    out->count = 0;
    AUTO(release_json) cJSON *manifest = json_parse(text, length, err);
    struct reader reader = {0};
    const cJSON *entries = member(&reader, manifest, "manifests"), *configuration = member(&reader, manifest, "config");
    if (cJSON_GetNumberValue(member(&reader, manifest, "schemaVersion")) == 1)
        return error_set(err, ENOTSUP, "has the image in Docker's obsolete schema 1");
    if (!cJSON_IsArray(entries) && !cJSON_IsObject(configuration))
        return error_set(err, EINVAL, "sent something other than a manifest");
    reader.is_ambiguous |= entries && configuration;
    if (!(entries ? read_index(&reader, entries, out, err) : read_image_manifest(&reader, configuration, out, err)))
        return false;
    return !reader.is_ambiguous || error_set(err, EINVAL, "sent a manifest that can be read in two ways");
}

/* ---- Configurations ---- */

static bool is_list_of_texts(const cJSON *list) {
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (!cJSON_IsString(item))
            return false;
    return !list || cJSON_IsArray(list);
}

/* The last one counts, as it does on the node. */
static const char *preload_of(const cJSON *variables) {
    const char *preload = NULL;
    const cJSON *variable;
    cJSON_ArrayForEach (variable, variables)
        if (text_starts_with(variable->valuestring, PRELOAD_PREFIX))
            preload = variable->valuestring + strlen(PRELOAD_PREFIX);
    return preload;
}

static size_t text_bytes(const cJSON *list) {
    size_t total = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        total += strlen(item->valuestring) + 1;
    return total;
}

static bool add_copy(cJSON *tree, const char *key, const cJSON *list) {
    return !list || !list->child || cJSON_AddItemToObjectCS(tree, key, cJSON_Duplicate(list, true));
}

static bool keep_platform(const struct image_platform *platform, cJSON *tree, struct error *err) {
    if (cJSON_GetArraySize(platform->entrypoint) > PLATFORM_MAX_WORDS ||
        cJSON_GetArraySize(platform->cmd) > PLATFORM_MAX_WORDS ||
        text_bytes(platform->entrypoint) + text_bytes(platform->cmd) + strlen(platform->preload ?: "") >
            PLATFORM_MAX_BYTES)
        return error_set(err, E2BIG, "gives the image a command over the limit of %d words or %d bytes",
                         PLATFORM_MAX_WORDS, PLATFORM_MAX_BYTES);
    return (cJSON_AddStringToObject(tree, "architecture", platform->architecture) &&
            add_copy(tree, "entrypoint", platform->entrypoint) && add_copy(tree, "cmd", platform->cmd) &&
            (!platform->preload || cJSON_AddStringToObject(tree, "preload", platform->preload))) ||
           error_no_memory(err);
}

static bool read_configuration(const cJSON *document, const char *architecture, cJSON *tree, struct error *err) {
    struct reader reader = {0};
    const cJSON *settings = member(&reader, document, "config"), *variables = member(&reader, settings, "Env");
    struct image_platform platform = {.architecture = *architecture ? architecture : architecture_of(&reader, document),
                                      .entrypoint = member(&reader, settings, "Entrypoint"),
                                      .cmd = member(&reader, settings, "Cmd")};
    if (!*architecture && !is_for_linux(&reader, document))
        return error_set(err, ENOEXEC, "has no image for Linux under this name");
    if (!cJSON_IsObject(document) || (settings && !cJSON_IsObject(settings)) || !*platform.architecture ||
        !is_list_of_texts(platform.entrypoint) || !is_list_of_texts(platform.cmd) || !is_list_of_texts(variables))
        return error_set(err, EINVAL, "sent an image configuration that cannot be read");
    if (reader.is_ambiguous)
        return error_set(err, EINVAL, "sent an image configuration that can be read in two ways");
    platform.preload = preload_of(variables);
    return keep_platform(&platform, tree, err);
}

cJSON *platform_read(const char *text, size_t length, const char *architecture, struct error *err) {
    AUTO(release_json) cJSON *document = json_parse(text, length, err);
    AUTO(release_json) cJSON *tree = cJSON_CreateObject();
    return read_configuration(document, architecture, tree, err) ? TAKE(tree) : NULL;
}

struct image_platform platform_describe(const cJSON *tree) {
    return (struct image_platform){.architecture = json_text(tree, "architecture", ""),
                                   .entrypoint = json_get(tree, "entrypoint"),
                                   .cmd = json_get(tree, "cmd"),
                                   .preload = json_text(tree, "preload", NULL)};
}

size_t platform_bytes(const cJSON *tree) {
    struct image_platform platform = platform_describe(tree);
    int nodes =
        1 + cJSON_GetArraySize(tree) + cJSON_GetArraySize(platform.entrypoint) + cJSON_GetArraySize(platform.cmd);
    return (size_t)nodes * NODE_OVERHEAD_BYTES + text_bytes(platform.entrypoint) + text_bytes(platform.cmd) +
           strlen(platform.preload ?: "");
}
