/* The rules and parsers of image lookups. No address here is ever connected to. */
#include <arpa/inet.h>

#include "common/base64.h"
#include "common/clock.h"
#include "tests/unit/check.h"
#include "webhook/decisions/text/words.h"
#include "webhook/registry/address.h"
#include "webhook/registry/challenge.h"
#include "webhook/registry/documents.h"
#include "webhook/registry/pull_secret.h"
#include "webhook/server/images/cache.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POINTER "'digest':'sha256:" HEX "','size':9"
#define ENTRY(os, architecture) "{" POINTER ",'platform':{'os':'" os "','architecture':'" architecture "'}}"

static const struct registry_routes routes = {
    .plain_http = {(const char *[]){"plain.example:5000", "Old.example", "cache:80"}, 3},
    .mirrors = {(const char *[]){"quay.example=cache:80/quay", "far.example:444=near.example"}, 2},
};

/* JSON in which ' stands for ". It lasts until the next call. */
static const char *json_of(const char *text) {
    static char json[4096];
    snprintf(json, sizeof json, "%s", text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json;
}

static void expect_text(const char *row, const char *got, const char *wanted) {
    if (!text_is(got, wanted))
        fail_msg("%s: wanted \"%s\", got \"%s\"", row, wanted, got);
}

static bool is_allowed(const char *text) {
    struct sockaddr_in four = {.sin_family = AF_INET};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &four.sin_addr) == 1)
        return address_is_allowed((struct sockaddr *)&four);
    assert_int_equal(inet_pton(AF_INET6, text, &six.sin6_addr), 1);
    return address_is_allowed((struct sockaddr *)&six);
}

TEST(loopback_link_local_and_metadata_addresses_are_refused_in_every_spelling) {
    const char *forbidden = "127.0.0.1 127.255.255.254 0.0.0.0 0.1.2.3 169.254.169.254 169.254.0.1 100.100.100.200 "
                            "168.63.129.16 192.0.0.192 224.0.0.1 239.255.255.255 255.255.255.255 :: ::1 fe80::1 "
                            "febf::1 ff02::1 fd00:ec2::254 fd00:ec2::23 fd20:ce::254 fd00:c1::a9fe:a9fe fd00:42::42 "
                            "fd00:a9fe:a9fe::1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::ffff:0.0.0.0 ::127.0.0.1 "
                            "::ffff:0:127.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::a9fe:a9fe 2002:7f00:1:: "
                            "2002:a9fe:a9fe::1 2001:0:1::1";
    const char *allowed = "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 100.100.100.201 126.255.255.255 128.0.0.1 "
                          "169.253.255.255 169.255.0.0 1.0.0.0 223.255.255.255 240.0.0.1 2001:db8::1 fd00::1 "
                          "fd00:10:96::a fec0::1 ::ffff:10.0.0.1 64:ff9b::192.0.2.1 2002:c000:201::1";
    for (int is_wanted = 0; is_wanted <= 1; is_wanted++) {
        const char *list = is_wanted ? allowed : forbidden;
        char text[INET6_ADDRSTRLEN];
        for (struct span word; words_next(&list, &word);) {
            snprintf(text, sizeof text, "%.*s", SPAN_ARGS(word));
            if (is_allowed(text) != is_wanted)
                fail_msg("%s is misjudged", text);
        }
    }
    assert_false(address_is_allowed(&(struct sockaddr){.sa_family = AF_UNIX}));
}

TEST(an_image_is_located_as_the_node_would_or_at_its_mirror) {
    static const char *const cases[][2] = {
        {"nginx", "https registry-1.docker.io library/nginx latest"},
        {"team/app:1.0", "https registry-1.docker.io team/app 1.0"},
        {"docker.io/nginx:1", "https registry-1.docker.io library/nginx 1"},
        {"index.docker.io/library/nginx:1", "https registry-1.docker.io library/nginx 1"},
        {"Reg.Example:5000/app:V1", "https reg.example:5000 app V1"},
        {"reg.example/a/b:1@sha256:" HEX, "https reg.example a/b sha256:" HEX},
        {"[fd00::1]:5000/app", "https [fd00::1]:5000 app latest"},
        {"plain.example:5000/app", "http plain.example:5000 app latest"},
        {"plain.example/app", "https plain.example app latest"},
        {"old.example/app", "http old.example app latest"},
        {"old.example:443/app", "https old.example:443 app latest"},
        {"quay.example/a/b:1", "http cache:80 quay/a/b 1"},
        {"far.example:444/app", "https near.example app latest"},
        {"far.example/app", "https far.example app latest"},
        {"", ""},
        {"reg.example/../secret", ""},
        {"reg.example/app?x=1", ""},
        {"user@reg.example/app", ""},
        {"reg.example/app:${TAG}", ""},
        {"reg.example/app:1\nHost: x", ""},
        {"reg.example/app@sha256:" HEX HEX HEX, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct image_location at;
        char got[1024] = "";
        if (image_locate(cases[i][0], &routes, &at))
            snprintf(got, sizeof got, "%s %s %s %s", at.is_plain_http ? "http" : "https", at.registry, at.repository,
                     at.reference);
        expect_text(cases[i][0], got, cases[i][1]);
    }
    struct image_location at;
    const struct registry_routes hub = {.mirrors = {(const char *[]){"docker.io=cache.example/hub"}, 1}};
    assert_true(image_locate("nginx", &hub, &at));
    assert_string_equal(at.repository, "hub/library/nginx");
}

TEST(only_googles_own_hosts_are_googles) {
    for (const char *const *host = WORDS("gcr.io", "eu.gcr.io", "us-docker.pkg.dev", "us-east1-docker.pkg.dev:443");
         *host; host++)
        assert_true(registry_is_googles(*host));
    for (const char *const *host = WORDS("notgcr.io", "gcr.io.example", "gcr.io:5000", "us-docker.pkg.dev.example",
                                         "us-dockerxpkg.dev", "pkg.dev", "example/.gcr.io");
         *host; host++)
        assert_false(registry_is_googles(*host));
}

TEST(a_url_that_a_registry_names_needs_tls_unless_listed_and_has_one_origin) {
    static const char *const cases[][2] = {
        {"/blob?x=1", "https://reg.example:443"},
        {"other", "https://reg.example:443"},
        {"HTTPS://REG.example:443/", "https://reg.example:443"},
        {"https://reg.example:444/", "https://reg.example:444"},
        {"//store.example/x", "https://store.example:443"},
        {"https://store.example#@reg.example/", "https://store.example:443"},
        {"https://0x0a.1/", "https://10.0.0.1:443"},
        {"http://plain.example:5000/x", "http://plain.example:5000"},
        {"http://old.example/x", "http://old.example:80"},
        {"http://reg.example/", ""},
        {"http://plain.example:5001/", ""},
        {"ftp://plain.example:5000/", ""},
        {"file:///etc/passwd", ""},
        {"https://reg.example@store.example/", ""},
        {"https://reg.example:99999/", ""},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct registry_url url = {0};
        bool is_read = registry_url_read("https://reg.example/v2/a", cases[i][0], &routes, &url, &(struct error){0});
        expect_text(cases[i][0], is_read ? url.origin.data : "", cases[i][1]);
        registry_url_release(&url);
    }
    assert_false(registry_url_read(NULL, "auth.example/token", &routes, &(struct registry_url){0}, &(struct error){0}));
}

TEST(a_challenge_gives_the_token_url_for_one_repository) {
    static const char *const cases[][2] = {
        {"Bearer realm='https://t/a',service='reg',scope='repository:x:push,pull'",
         "https://t/a?scope=repository%3Aa%2Fb%3Apull&service=reg"},
        {"bearer Service = 'a&b \\'c' , REALM=https://t/?k=v",
         "https://t/?k=v&scope=repository%3Aa%2Fb%3Apull&service=a%26b%20%22c"},
        {"Basic realm='x', Bearer realm='https://t/'", "https://t/?scope=repository%3Aa%2Fb%3Apull"},
        {"Bearer realm='https://t/', Basic realm='x',service='y'", "https://t/?scope=repository%3Aa%2Fb%3Apull"},
        {"Negotiate abc==, Basic realm='Bearer realm=x'", "basic"},
        {"Basic", "basic"},
        {"Bearer service='reg'", ""},
        {"Digest realm='x'", ""},
        {"= ,,'\\", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct challenge challenge = {0};
        struct buffer url = {0};
        challenge_read(json_of(cases[i][0]), &challenge);
        if (challenge.scheme == LOGIN_BEARER)
            challenge_append_token_url(&challenge, "a/b", &url);
        expect_text(cases[i][0], challenge.scheme == LOGIN_BASIC ? "basic" : buffer_text(&url), cases[i][1]);
        challenge_release(&challenge);
        buffer_release(&url);
    }
}

TEST(a_token_must_be_fit_for_a_header) {
    static const char *const cases[][2] = {
        {"{'token':'a.b','access_token':'c'}", "a.b"},
        {"{'token':'','access_token':'c'}", "c"},
        {"{'token':'a\\r\\nHost: x'}", ""},
        {"{'token':7}", ""},
        {"<html>", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer token = {0};
        const char *body = json_of(cases[i][0]);
        assert_int_equal(token_reply_read(body, strlen(body), &token), *cases[i][1] != '\0');
        expect_text(cases[i][0], buffer_text(&token), cases[i][1]);
        buffer_release(&token);
    }
}

/* The logins parted by spaces, or "invalid". */
static const char *logins_for(const char *image, const char *type, const char *key, const char *file) {
    static char found[256];
    struct buffer encoded = {0};
    base64_encode(&encoded, json_of(file), strlen(file));
    cJSON *secret = cJSON_CreateObject();
    cJSON_AddStringToObject(secret, "type", type);
    cJSON_AddStringToObject(cJSON_AddObjectToObject(secret, "data"), key, encoded.data);
    struct image_location at;
    struct logins logins = {0};
    assert_true(image_locate(image, &routes, &at));
    int length = sprintf(found, "%s", pull_secret_read(secret, &at, &logins) ? "" : "invalid");
    for (size_t i = 0; i < logins.count; i++)
        length += sprintf(found + length, "%s%s", i ? " " : "", logins.items[i].data);
    logins_release(&logins);
    cJSON_Delete(secret);
    buffer_release(&encoded);
    return found;
}

static const char *old_format_logins_for(const char *image, const char *file) {
    return logins_for(image, "kubernetes.io/dockercfg", ".dockercfg", file);
}

TEST(a_pull_secrets_keys_match_as_for_the_kubelet) {
    static const struct {
        const char *key, *image;
        bool matches;
    } cases[] = {
        {"reg.example", "reg.example/app", true},
        {"https://reg.example/", "reg.example/app", true},
        {"http://reg.example/v2/", "reg.example/app", true},
        {"reg.example/v1/team", "reg.example/team/app", true},
        {"reg.example/team", "reg.example/team/app", true},
        {"reg.example/team", "reg.example/other/app", false},
        {"reg.example:5000", "reg.example:5000/app", true},
        {"reg.example:5000", "reg.example/app", false},
        {"reg.example", "reg.example:5000/app", false},
        {"reg.example", "reg.example.org/app", false},
        {"reg.example", "a.reg.example/app", false},
        {"reg.example", "other.example/reg.example", false},
        {"*.example", "reg.example/app", true},
        {"r*.example", "reg.example/app", true},
        {"*.example", "a.reg.example/app", false},
        {"*.reg.example", "reg.example/app", false},
        {"[fd00::1]:5000", "[fd00::1]:5000/app", true},
        {"https://index.docker.io/v1/", "nginx", true},
        {"docker.io", "team/app", true},
        {"docker.io/library", "nginx", true},
        {"docker.io", "reg.example/app", false},
        {"", "reg.example/app", false},
        {"far.example:444", "far.example:444/app", false}, /* its mirror is asked, and is not who that is for */
        {"near.example", "far.example:444/app", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char file[256];
        snprintf(file, sizeof file, "{'%s':{'username':'u','password':'p'}}", cases[i].key);
        if (text_is(old_format_logins_for(cases[i].image, file), "u:p") != cases[i].matches)
            fail_msg("%s is misjudged for %s", cases[i].key, cases[i].image);
    }
}

TEST(a_pull_secret_gives_its_most_specific_logins_first) {
    const char *many = "{'*.*':{'username':'e'},'*.example':{'username':'d'},'r.example/t':{'username':'b'},"
                       "'r.example':{'username':'c'},'r.example/t/app':{'username':'a'},'*.e*':{'username':'f'}}";
    assert_string_equal(old_format_logins_for("r.example/t/app", many), "a: b: c: d:");
    assert_string_equal(old_format_logins_for("r.example/a", "{'r.example':{'auth':'dT\\npw','username':'x'}}"), "u:p");
    assert_string_equal(old_format_logins_for("r.example/a", "{'r.example':{'auth':'!'},'*.example':{},'*.*':7}"), "");
    assert_string_equal(old_format_logins_for("r.example/a", "[]"), "invalid");
    const char *file = "{'auths':{'r.example':{'auth':'dTpw'}}}";
    assert_string_equal(logins_for("r.example/a", "kubernetes.io/dockerconfigjson", ".dockerconfigjson", file), "u:p");
    assert_string_equal(logins_for("r.example/a", "Opaque", ".dockerconfigjson", file), "invalid");
}

TEST(digests_are_checked_in_both_algorithms) {
    const char *sha256 = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    const char *sha512 = "sha512:ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a"
                         "2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f";
    assert_true(digest_matches(sha256, "abc", 3) && digest_matches(sha512, "abc", 3));
    assert_false(digest_matches(sha256, "abd", 3) || digest_matches(sha512, "ab", 2));
    for (const char *const *bad = WORDS("", "sha256:", "sha512:" HEX, "sha256:" HEX "/", "md5:" HEX); *bad; bad++)
        assert_false(digest_is_valid(*bad));
}

TEST(a_manifest_leads_to_what_a_node_could_run) {
    static const char *const cases[][2] = {
        {"{'config':{" POINTER ",'mediaType':'application/vnd.oci.image.config.v1+json'}}", "(configuration)"},
        {"{'config':{" POINTER ",'mediaType':'application/vnd.cncf.helm.config.v1+json'}}", ""},
        {"{'manifests':[" ENTRY("linux", "arm64") "," ENTRY("linux", "s390x") "," ENTRY("linux", "arm") "," ENTRY(
             "linux", "x86_64") "," ENTRY("linux", "386") "]}",
         "(amd64)(arm64)"},
        {"{'manifests':[" ENTRY("linux", "amd64") "," ENTRY("linux", "arm") "]}", "(amd64)(arm)"},
        {"{'manifests':[" ENTRY("windows", "amd64") "," ENTRY("unknown", "unknown") "]}", ""},
        {"{'manifests':[{" POINTER "}]}", "()"},
        {"{'manifests':[{" POINTER ",'annotations':{'vnd.docker.reference.type':'attestation-manifest'}}]}", ""},
        {"{'manifests':[{" POINTER ",'artifactType':'a/signature'}]}", ""},
        {"{'manifests':[{'digest':'sha256:../x','size':9}]}", "bad digest"},
        {"{'manifests':[{'digest':'sha256:" HEX "','size':-1}]}", "bad digest or size"},
        {"{'manifests':[{'digest':'sha256:" HEX "','size':1e99}]}", "over the limit"},
        {"{'manifests':[],'config':{}}", "two ways"},
        {"{'manifests':[],'Manifests':[]}", "two ways"},
        {"{'schemaVersion':1}", "schema 1"},
        {"<html>", "other than a manifest"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct descriptors next;
        struct error err;
        const char *text = json_of(cases[i][0]);
        if (!manifest_read(text, strlen(text), &next, &err)) {
            expect_text(cases[i][0], *cases[i][1] && strstr(err.text, cases[i][1]) ? cases[i][1] : err.text,
                        cases[i][1]);
            continue;
        }
        struct buffer got = {0};
        for (const struct descriptor *each = next.items; each < next.items + next.count; each++)
            buffer_printf(&got, "(%s)", each->is_configuration ? "configuration" : each->architecture);
        expect_text(cases[i][0], buffer_text(&got), cases[i][1]);
        buffer_release(&got);
    }
}

TEST(of_a_configuration_only_the_command_and_ld_preload_are_kept) {
#define AMD64(settings) "{'architecture':'amd64','os':'linux','config':" settings "}"
    static const char *const cases[][2] = {
        {AMD64("{'Entrypoint':['a'],'Cmd':['$(B)',''],'Env':['KEY=secret','LD_PRELOAD=x','LD_PRELOAD=y=z','LD_PRELOADS="
               "1'],'User':'u'}"),
         "{'architecture':'amd64','entrypoint':['a'],'cmd':['$(B)',''],'preload':'y=z'}"},
        {AMD64("{'entrypoint':['a'],'Cmd':null,'Env':[]}"), "{'architecture':'amd64','entrypoint':['a']}"},
        {AMD64("null"), "{'architecture':'amd64'}"},
        {AMD64("{'Entrypoint':['a'],'entrypoint':['b']}"), NULL},
        {AMD64("{'Entrypoint':'a b'}"), NULL},
        {AMD64("{'Cmd':['a',null]}"), NULL},
        {AMD64("{'Cmd':['a\\u0000b']}"), NULL},
        {AMD64("{'Env':{'LD_PRELOAD':'x'}}"), NULL},
        {AMD64("[]"), NULL},
        {"{'architecture':'amd64','os':'windows'}", NULL},
        {"{'architecture':'<b>','os':'linux'}", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = json_of(cases[i][0]);
        cJSON *tree = platform_read(text, strlen(text), "", &(struct error){0});
        char *got = cJSON_PrintUnformatted(tree);
        expect_text(cases[i][0], got ?: "refused", json_of(cases[i][1] ?: "refused"));
        free(got);
        cJSON_Delete(tree);
    }
}

static void record(struct image_cache *cache, struct cached_image *entry, enum lookup_outcome outcome, int64_t now) {
    cJSON *platforms = outcome == LOOKUP_FOUND ? cJSON_Parse("[{}]") : NULL;
    image_cache_record(cache, entry, &(struct lookup_verdict){.outcome = outcome}, platforms, "sha256:" HEX, now);
}

TEST(an_answer_lasts_as_long_as_its_name_can_be_trusted) {
    enum { DAY = 24 * 3600 };
    /* Each image is found at second 0. */
    static const struct {
        enum image_naming naming;
        enum lookup_outcome later;
        int later_at, asked_at;
        const char *answer;
    } cases[] = {
        {NAMED_BY_PULLED_TAG, LOOKUP_FOUND, 0, 9, "facts"},
        {NAMED_BY_PULLED_TAG, LOOKUP_FOUND, 0, 10, "ask"},
        {NAMED_BY_PULLED_TAG, LOOKUP_UNCHANGED, 50, 59, "facts"},
        {NAMED_BY_PULLED_TAG, LOOKUP_TIMEOUT, 50, 51, "failure"},
        {NAMED_BY_TAG, LOOKUP_FOUND, 0, 599, "facts"},
        {NAMED_BY_TAG, LOOKUP_FOUND, 0, 600, "ask"},
        {NAMED_BY_TAG, LOOKUP_SERVER_ERROR, 700, 729, "facts"},
        {NAMED_BY_TAG, LOOKUP_SERVER_ERROR, 700, 730, "ask"},
        {NAMED_BY_TAG, LOOKUP_SERVER_ERROR, DAY, DAY, "failure"},
        {NAMED_BY_TAG, LOOKUP_NOT_FOUND, 20, 21, "failure"},
        {NAMED_BY_TAG, LOOKUP_NOT_FOUND, 20, 50, "ask"},
        {NAMED_BY_DIGEST, LOOKUP_FOUND, 0, 3599, "facts"},
        {NAMED_BY_DIGEST, LOOKUP_FOUND, 0, 3600, "ask"},
        {NAMED_BY_DIGEST, LOOKUP_DENIED, 3600, 3601, "failure"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct image_cache cache;
        image_cache_init(&cache);
        struct cached_image *entry = image_cache_add(&cache, "image");
        assert_null(cached_image_answer(entry, cases[i].naming, 0));
        record(&cache, entry, LOOKUP_FOUND, 0);
        record(&cache, entry, cases[i].later, cases[i].later_at * SECOND);
        const struct image_facts *facts = cached_image_answer(entry, cases[i].naming, cases[i].asked_at * SECOND);
        const char *got = facts && facts->platform_count ? "facts" : "failure";
        if (!text_is(facts ? got : "ask", cases[i].answer))
            fail_msg("row %zu should give: %s", i, cases[i].answer);
        image_cache_release(&cache);
    }
}

TEST(a_full_cache_drops_what_was_used_longest_ago_but_no_lookup_under_way) {
    struct image_cache cache;
    image_cache_init(&cache);
    image_cache_add(&cache, "busy")->lookup = (struct lookup *)&cache;
    image_cache_add(&cache, "old");
    for (int i = 0; i < 20000; i++) {
        char key[16];
        snprintf(key, sizeof key, "%d", i);
        record(&cache, image_cache_add(&cache, key), LOOKUP_FOUND, 0);
        assert_non_null(image_cache_find(&cache, "0"));
        image_cache_trim(&cache);
    }
    assert_in_range(cache.bytes, IMAGE_CACHE_MAX_BYTES / 2, IMAGE_CACHE_MAX_BYTES);
    assert_true(image_cache_find(&cache, "busy") && image_cache_find(&cache, "19999"));
    assert_null(image_cache_find(&cache, "old"));
    image_cache_release(&cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loopback_link_local_and_metadata_addresses_are_refused_in_every_spelling),
        cmocka_unit_test(an_image_is_located_as_the_node_would_or_at_its_mirror),
        cmocka_unit_test(only_googles_own_hosts_are_googles),
        cmocka_unit_test(a_url_that_a_registry_names_needs_tls_unless_listed_and_has_one_origin),
        cmocka_unit_test(a_challenge_gives_the_token_url_for_one_repository),
        cmocka_unit_test(a_token_must_be_fit_for_a_header),
        cmocka_unit_test(a_pull_secrets_keys_match_as_for_the_kubelet),
        cmocka_unit_test(a_pull_secret_gives_its_most_specific_logins_first),
        cmocka_unit_test(digests_are_checked_in_both_algorithms),
        cmocka_unit_test(a_manifest_leads_to_what_a_node_could_run),
        cmocka_unit_test(of_a_configuration_only_the_command_and_ld_preload_are_kept),
        cmocka_unit_test(an_answer_lasts_as_long_as_its_name_can_be_trusted),
        cmocka_unit_test(a_full_cache_drops_what_was_used_longest_ago_but_no_lookup_under_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
