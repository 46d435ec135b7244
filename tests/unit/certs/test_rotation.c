#include <string.h>

#include "certs/rotation.h"
#include "tests/unit/check.h"

#define DAY ((time_t)24 * 3600)
#define START ((time_t)1800000000)

static const struct lifetimes lifetimes = {3650 * DAY, 90 * DAY};
static const char *const names[] = {"podprof-collector.podprof.svc", "127.0.0.1", NULL};

struct pem_pair {
    struct buffer certificate, key;
};

static void pair_release(struct pem_pair *pair) {
    buffer_release(&pair->certificate);
    buffer_release(&pair->key);
}

static struct authorities first_authority(void) {
    struct authorities authorities = {0};
    struct error err;
    bool changed = false;
    assert_true(authorities_advance(&authorities, lifetimes, START, &changed, &err) && changed);
    return authorities;
}

static void issue(const struct authorities *authorities, time_t now, struct identity *server, struct pem_pair *pem) {
    struct error err;
    identity_release(server);
    pair_release(pem);
    assert_true(identity_make_server(authorities_signer(authorities, lifetimes, now), names, now,
                                     now + lifetimes.server, server, &err));
    assert_true(identity_append_certificate(&pem->certificate, server) && identity_append_key(&pem->key, server));
}

static X509_STORE *trust(const struct authorities *authorities) {
    X509_STORE *store = X509_STORE_new();
    for (size_t i = 0; i < authorities->count; i++)
        X509_STORE_add_cert(store, authorities->items[i].certificate);
    return store;
}

static bool accepts(X509_STORE *store, const struct identity *server, time_t now) {
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    X509_STORE_CTX_init(context, store, server->certificate, NULL);
    X509_STORE_CTX_set_time(context, 0, now);
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_X509_STRICT);
    bool accepted = X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    return accepted;
}

TEST(a_sidecar_four_years_old_trusts_the_collector_through_thirty_years_of_rotation) {
    enum { STEP_DAYS = 20, POD_STEPS = 4 * 365 / STEP_DAYS, STEPS = 30 * 365 / STEP_DAYS };
    static X509_STORE *injected[STEPS];
    struct authorities authorities = {0};
    struct identity server = {0};
    struct pem_pair pem = {0};
    int changes = 0;
    for (int step = 0; step < STEPS; step++) {
        time_t now = START + DAY * step * STEP_DAYS;
        struct error err;
        bool changed = false;
        assert_true(authorities_advance(&authorities, lifetimes, now, &changed, &err));
        changes += changed;
        assert_in_range(authorities.count, 1, 2);
        if (rotation_reason(buffer_text(&pem.certificate), buffer_text(&pem.key), names, &authorities, lifetimes, now))
            issue(&authorities, now, &server, &pem);
        injected[step] = trust(&authorities);
        time_t next_check = now + DAY * STEP_DAYS;
        if (!accepts(injected[step], &server, now) ||
            !accepts(injected[step < POD_STEPS ? 0 : step - POD_STEPS], &server, next_check))
            fail_msg("cut off on day %d", step * STEP_DAYS);
    }
    assert_in_range(changes, 6, 10);
    assert_false(accepts(injected[0], &server, START + DAY * (STEPS - 1) * STEP_DAYS));
    for (int step = 0; step < STEPS; step++)
        X509_STORE_free(injected[step]);
    identity_release(&server);
    pair_release(&pem);
    authorities_release(&authorities);
}

TEST(a_certificate_is_replaced_for_a_stated_reason) {
    struct authorities ours = first_authority(), others = first_authority();
    struct identity server = {0};
    struct pem_pair pem = {0}, stranger = {0};
    issue(&others, START, &server, &stranger);
    issue(&ours, START, &server, &pem);
    const char *good = pem.certificate.data, *key = pem.key.data;
    const struct {
        const char *certificate, *key, *name;
        time_t age, lifetime;
        const char *reason;
    } cases[] = {
        {good, key, "127.0.0.1", 59 * DAY, 90 * DAY, "kept"},
        {good, key, names[0], 61 * DAY, 90 * DAY, "two thirds"},
        {good, key, names[0], 0, 30 * DAY, "shortened"},
        {good, key, "podprof-collector.elsewhere.svc", 0, 90 * DAY, "lacked a name"},
        {"", "", names[0], 0, 90 * DAY, "none"},
        {"junk", key, names[0], 0, 90 * DAY, "damaged"},
        {good, stranger.key.data, names[0], 0, 90 * DAY, "damaged"},
        {stranger.certificate.data, stranger.key.data, names[0], 0, 90 * DAY, "authority is gone"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *reason =
            rotation_reason(cases[i].certificate, cases[i].key, (const char *[]){cases[i].name, NULL}, &ours,
                            (struct lifetimes){lifetimes.authority, cases[i].lifetime}, START + cases[i].age);
        if (!strstr(reason ? reason : "kept", cases[i].reason))
            fail_msg("case %zu: wanted %s, got %s", i, cases[i].reason, reason);
    }
    identity_release(&server);
    pair_release(&pem);
    pair_release(&stranger);
    authorities_release(&ours);
    authorities_release(&others);
}

TEST(stored_authorities_are_read_back_or_refused_but_never_taken_for_none) {
    struct authorities ours = first_authority(), others = first_authority(), read = {0};
    struct pem_pair pem = {0}, stranger = {0};
    struct error err;
    assert_true(authorities_write(&ours, &pem.certificate, &pem.key));
    assert_true(authorities_write(&others, &stranger.certificate, &stranger.key));
    const char *const damaged[][2] = {
        {"junk", ""}, {"", pem.key.data}, {pem.certificate.data, ""}, {pem.certificate.data, stranger.key.data}};
    for (size_t i = 0; i < COUNT_OF(damaged); i++)
        assert_false(authorities_read(damaged[i][0], damaged[i][1], &read, &err));
    assert_true(authorities_read("", "", &read, &err) && read.count == 0);

    assert_true(authorities_write(&others, &pem.certificate, &pem.key));
    assert_true(authorities_read(pem.certificate.data, pem.key.data, &read, &err) && read.count == 2);
    assert_int_equal(X509_cmp(read.items[1].certificate, others.items[0].certificate), 0);
    pair_release(&pem);
    pair_release(&stranger);
    authorities_release(&ours);
    authorities_release(&others);
    authorities_release(&read);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sidecar_four_years_old_trusts_the_collector_through_thirty_years_of_rotation),
        cmocka_unit_test(a_certificate_is_replaced_for_a_stated_reason),
        cmocka_unit_test(stored_authorities_are_read_back_or_refused_but_never_taken_for_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
