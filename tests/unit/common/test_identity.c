#include <stdlib.h>
#include <string.h>

#include "common/identity/identity.h"
#include "tests/unit/check.h"

#define UUID "3f2b8c1e-9a4d-4e6f-8b7a-0c1d2e3f4a5b"

struct function {
    const char *name, *file;
};

static void expect(struct function given, struct function wanted) {
    struct function_identity found = {0};
    assert_true(function_identity_find(&found, given.name, given.file));
    if (strcmp(found.name.data, wanted.name) != 0 || strcmp(found.file.data, wanted.file) != 0)
        fail_msg("%s in %s: wanted %s in %s, got %s in %s", given.name, given.file, wanted.name, wanted.file,
                 found.name.data, found.file.data);
    function_identity_release(&found);
}

TEST(a_name_loses_what_was_made_up) {
    static const struct {
        const char *file, *name, *stable;
    } cases[] = {
        {"app.js", "(anonymous:2)", "(anonymous)"},
        {"", "(anonymous:L#12:C#3)", "(anonymous)"},
        {"a.c", "parse.isra.0", "parse"},
        {"a.c", "parse.constprop.0.isra.0.cold", "parse"},
        {"a.c", "parse.part.1.lto_priv.0", "parse"},
        {"a.c", "parse.cold.12", "parse"},
        {"a.c", "parse.__uniq.1234.llvm.5678", "parse"},
        {"a.c", "solve._omp_fn.3", "solve._omp_fn"},
        {"", "memcpy@@GLIBC_2.14", "memcpy"},
        {"", "_cgo_0a1b2c3d4e5f_Cfunc_crc", "_cgo_Cfunc_crc"},
        {"a.cc", "shop::total(int) [clone .isra.0] [clone .cold]", "shop::total(int)"},
        {"a.cc", "main::{lambda(int)#2}::operator()", "main::{lambda(int)}::operator()"},
        {"a.cc", "std::__invoke_r<void, main::$_13&>", "std::__invoke_r<void, main::{lambda}&>"},
        {"a.cc", "main::'lambda0'()::operator()", "main::'lambda'()::operator()"},
        {"a.cc", "sort<(lambda at /src/a.cc:12:3)>", "sort<{lambda}>"},
        {"a.cc", "std::__1::sort[abi:ne180100]<int*>", "std::__1::sort<int*>"},
        {"a.rs", "shop::total::h0123456789abcdef", "shop::total"},
        {"a.rs", "_ZN4shop5total17h0123456789abcdefE.llvm.77", "_ZN4shop5totalE"},
        {"a.rs", "shop[3c1c0a5e8b7d9f21]::main::{closure#1}", "shop::main::{closure}"},
        {"a.rs", "shop::main::{{closure}}", "shop::main::{closure}"},
        {"a.rs", "shop::{impl#3}::total", "shop::{impl}::total"},
        {"a.go", "main.serve.func2", "main.serve.func"},
        {"a.go", "main.serve.func2.1", "main.serve.func.func"},
        {"a.go", "main.main.gowrap2", "main.main.gowrap"},
        {"a.go", "main.(*Shop).Close.deferwrap1", "main.(*Shop).Close.deferwrap"},
        {"a.go", "main.sum-range1-range2", "main.sum-range-range"},
        {"a.go", "main.init.0", "main.init"},
        {"a.go", "main.init.1.func3", "main.init.func"},
        {"a.go", "main.glob..func7", "main.glob..func"},
        {"a.go", "example.com/a.b/v2/c.Run.func1", "example.com/a.b/v2/c.Run.func"},
        {"a.go", "main.Basket[go.shape.struct { main.price int }].total", "main.Basket[...].total"},
        {"a.go", "slices.Sort[go.shape.[]example.com/a.T,go.shape.int].func1", "slices.Sort[...].func"},
        {"a.go", "main.(*Set[go.shape.struct { A int \"x:\\\"]\\\"\" }]).Add", "main.(*Set[...]).Add"},
        {"a.go", "main.Map[go.shape.struct { cut short", "main.Map[...]"},
        {"Shop.java", "Shop.lambda$run$3", "Shop.lambda$run$*"},
        {"Shop.java", "Shop.lambda$run$9f2c41ab$1", "Shop.lambda$run$*$*"},
        {"Shop.java", "Shop$12$1.run", "Shop$*$*.run"},
        {"Shop.java", "Shop$2Local.run", "Shop$*Local.run"},
        {"Shop.java", "com/shop/Cart.total(int, java.lang.String)", "com.shop.Cart.total"},
        {"", "Shop$$Lambda$12/0x0000000800c01234.run", "Shop$$Lambda.run"},
        {"", "Shop$$Lambda$12/1831932724.run", "Shop$$Lambda.run"},
        {"", "Shop$$Lambda.0x00007f3a5c001a00.run", "Shop$$Lambda.run"},
        {"", "java.lang.invoke.LambdaForm$MH/0x0000000800c0a400.invoke", "java.lang.invoke.LambdaForm$MH.invoke"},
        {"", "jdk.proxy2.$Proxy12.run", "jdk.proxy.$Proxy.run"},
        {"", "jdk.proxy1.$Proxy.run", "jdk.proxy.$Proxy.run"},
        {"", "sun.reflect.GeneratedMethodAccessor7.invoke", "sun.reflect.GeneratedMethodAccessor.invoke"},
        {"<generated>", "a.Cart$$EnhancerBySpringCGLIB$$1a2b3c4d.total", "a.Cart$$EnhancerBySpringCGLIB.total"},
        {"<generated>", "a.Cart$$SpringCGLIB$$0.CGLIB$total$3", "a.Cart$$SpringCGLIB.CGLIB$total$*"},
        {"", "a.Cart$HibernateProxy$Zx81kQpa.total", "a.Cart$HibernateProxy.total"},
        {"", "a.Cart$MockitoMock$1234567$auxiliary$aB3dE9xY.call", "a.Cart$MockitoMock$auxiliary.call"},
        {"", "a.Cart$ByteBuddy$k3Jd8sQz.total$accessor$Pq7LmN2x", "a.Cart$ByteBuddy.total$accessor"},
        {"", "a.Cart_$$_jvst8a3_1f.total", "a.Cart_$$_jvst.total"},
        {"", "a.Cart_Accessor_x9k2m1.setProperty", "a.Cart_Accessor.setProperty"},
        {"Shop.kt", "ShopKt.main$lambda-0", "ShopKt.main$lambda$*"},
        {"shop.clj", "shop$run$fn__1234.invoke", "shop$run$fn__*.invoke"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect((struct function){cases[i].name, cases[i].file}, (struct function){cases[i].stable, cases[i].file});
}

TEST(a_name_keeps_what_its_author_wrote) {
    static const struct function cases[] = {
        {"sha256_block", "a.c"},
        {"memcpy@plt", "server"},
        {"shop::Basket<long>::total", "a.cc"},
        {"std::array<char, 64ul>::fill", "a.cc"},
        {"shop::(anonymous namespace)::ring", "a.cc"},
        {"<shop::Basket<u8>>::total", "a.rs"},
        {"shop::hash", "a.rs"},
        {"main.func1", "a.go"},
        {"main.(*T).func2", "a.go"},
        {"main.Engine.cold", "a.go"},
        {"main.T.func1x", "a.go"},
        {"gopkg.in/yaml%2ev3.Marshal", "a.go"},
        {"com.shop.part.Http2$Frame.sha256", "Http2.java"},
        {"Shop$.main", "Shop.scala"},
        {"Engine.cold", "a.py"},
        {"Outer.Inner.func1", "a.py"},
        {"parse$1", "bundle.js"},
        {"[lost]", ""},
        {"[stub call_stub.1]", ""},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(cases[i], cases[i]);
}

TEST(a_path_loses_its_hashes_versions_and_temporary_parts) {
    static const struct {
        const char *path, *stable;
    } cases[] = {
        {"/app/dist/main.3f9a1c2e.js", "/app/dist/main.*.js"},
        {"/app/dist/main.31941728.chunk.js", "/app/dist/main.*.chunk.js"},
        {"/app/dist/chunk-5FQZ2B7K.mjs", "/app/dist/chunk-*.mjs"},
        {"/app/dist/index-Bx-3k_aZ.js", "/app/dist/index-*.js"},
        {"file:///app/a.mjs?t=17", "/app/a.mjs"},
        {"/app/jquery-3.7.1.min.js", "/app/jquery.min.js"},
        {"/app/node_modules/.pnpm/@a+b@1.2.3_c@4.5.6/node_modules/@a/b/index.js", "node_modules/@a/b/index.js"},
        {"/app/node_modules/a/node_modules/b/index.js", "node_modules/b/index.js"},
        {"/usr/local/lib/python3.11/json/encoder.py", "lib/python/json/encoder.py"},
        {"/opt/python/3.13.1/lib/python3.13t/json/encoder.py", "lib/python/json/encoder.py"},
        {"/venv/lib/python3.12/site-packages/flask/app.py", "site-packages/flask/app.py"},
        {"/usr/lib/python3/dist-packages/flask/app.py", "site-packages/flask/app.py"},
        {"/x/site-packages/numpy.libs/libopenblas-1a2b3c4d.so.0.3", "site-packages/numpy.libs/libopenblas.so"},
        {"/x/site-packages/a/_b.cpython-311-x86_64-linux-gnu.so", "site-packages/a/_b.so"},
        {"/usr/bin/python3.11", "/usr/bin/python"},
        {"/usr/local/lib/libpython3.12.so.1.0", "libpython.so"},
        {"<decorator-gen-12>", "<decorator-gen>"},
        {"/root/go/pkg/mod/example.com/a@v0.0.0-20270101120000-0123456789ab/b/c.go", "example.com/a/b/c.go"},
        {"example.com/a@v1.2.3+incompatible/b/c.go", "example.com/a/b/c.go"},
        {"/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/std/src/rt.rs", "rust/library/std/src/rt.rs"},
        {"/cargo/registry/src/index-1949cf8c6b5b557f/sha-1-0.10.0-rc.1/src/lib.rs", "sha-1/src/lib.rs"},
        {"/cargo/git/checkouts/a-1949cf8c6b5b557f/0f3c2d1/src/lib.rs", "/cargo/git/checkouts/a-*/*/src/lib.rs"},
        {"/app/target/release/deps/shop-0123456789abcdef", "/app/target/release/deps/shop"},
        {"/nix/store/9x1kz0w5c7m2v8r4n6b3d1f0h5j7l9pq-glibc-2.39-52/lib/libc.so.6", "/nix/store/glibc/lib/libc.so"},
        {"/c/_bazel_ci/0a1b2c3d4e5f/sandbox/linux-sandbox/17/execroot/_main/shop/a.cc", "shop/a.cc"},
        {"/proc/self/cwd/bazel-out/k8-opt-ST-1a2b/bin/a.cc", "bazel-out/*/bin/a.cc"},
        {"/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/invoke.h", "c++/bits/invoke.h"},
        {"./nptl/../nptl//a.c", "nptl/a.c"},
        {"/lib/x86_64-linux-gnu/libssl.so.3", "libssl.so"},
        {"/usr/lib64/libc-2.17.so", "libc.so"},
        {"/opt/shop/libfoo.so.1.2.3 (deleted)", "/opt/shop/libfoo.so"},
        {"/usr/lib/jvm/java-17-openjdk-amd64/lib/server/libjvm.so", "jvm/lib/server/libjvm.so"},
        {"/opt/jdk-21.0.1+12/lib/server/libjvm.so", "/opt/jdk/lib/server/libjvm.so"},
        {"/app/app-1.2.3-SNAPSHOT.jar", "/app/app.jar"},
        {"/app/server-v1.2.3", "/app/server"},
        {"/src/openssl-1.1.1w/a.c", "/src/openssl/a.c"},
        {"/srv/releases/42/a.py", "/srv/releases/*/a.py"},
        {"/srv/releases/v42/a.py", "/srv/releases/*/a.py"},
        {"/srv/v1.2.3/a.py", "/srv/*/a.py"},
        {"/srv/20270104120000/a.py", "/srv/*/a.py"},
        {"/srv/2027-01-04T12-00-00Z/a.py", "/srv/*/a.py"},
        {"/srv/shop-20270104/a.py", "/srv/shop-*/a.py"},
        {"/srv/" UUID "/a.py", "/srv/*/a.py"},
        {"/builds/zXy3kQ1a/0/team/shop/a.c", "/builds/*/*/team/shop/a.c"},
        {"/ci/build-1234/a.c", "/ci/*/a.c"},
        {"/agent/_work/12/s/a.c", "/agent/_work/*/s/a.c"},
        {"/jenkins/workspace/shop@2/a.c", "/jenkins/workspace/shop/a.c"},
        {"/build/zlib-Xk3QpZ/zlib-1.3/a.c", "/build/*/zlib/a.c"},
        {"/tmp/tmp.Ab3dEf9hIj/a.c", "/tmp/*/a.c"},
        {"/tmp/tmpk3_x9a1b.py", "/tmp/*.py"},
        {"/tmp/_MEI4a7Xb2/shop/a.py", "/tmp/*/shop/a.py"},
        {"/tmp/_MEI123456/libQt5Core.so.5", "libQt5Core.so"},
        {"/tmp/go-build1234567890/b001/exe/shop", "/tmp/*/b001/exe/shop"},
        {"/tmp/libcodecAb3xYz.so", "libcodec.so"},
        {"/tmp/tmp.Ab3dEf9hIj/libcodec-k3x9ab.so", "libcodec.so"},
        {"/tmp/libnetty_transport_native_epoll_x86_641234567890123.so", "libnetty_transport_native_epoll_x86_64.so"},
        {"/tmp/librocksdbjni8123456789012345678.so", "librocksdbjni.so"},
        {"/tmp/libzstd-jni-1.5.5-118123456789012345678.so", "libzstd-jni.so"},
        {"/tmp/sqlite-3.45.1.0-" UUID "-libsqlitejdbc.so", "libsqlitejdbc.so"},
        {"/tmp/jna-3506402/jna8123456789012345678.tmp", "jna.tmp"},
        {"/memfd:libcodec.so (deleted)", "libcodec.so"},
        {"/proc/self/fd/7", "(descriptor)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect((struct function){"run", cases[i].path}, (struct function){"run", cases[i].stable});
}

TEST(a_path_keeps_what_tells_two_files_apart) {
    static const char *const cases[] = {
        "/app/v1/handler.py",
        "/app/build/v2/handler.js",
        "/app/api/v1.1/handler.js",
        "/app/api/2/handler.js",
        "/app/pages/404/index.js",
        "/app/tax/2024/rules.py",
        "/app/api/20240101/a.py",
        "/app/api/2024-01-01/a.py",
        "/app/sha512.c",
        "/app/tls1.3/a.c",
        "/app/schema-1.0.js",
        "/app/ed25519/sign.c",
        "/app/use-debounce.js",
        "/app/ui-MyButton.js",
        "/app/api-v2Client.js",
        "/app/hash-sha3-256.js",
        "/app/a/plugin.so",
        "/app/libcrypto.so",
        "/app/libQt5Core.so",
        "/app/libx264.so",
        "/tmp/v1/handler.py",
        "/tmp/prices/run.py",
        "/app/0001_initial.py",
        "/app/x86_64/memcpy.S",
        "../csu/libc-start.c",
        "node:internal/timers",
        "<frozen importlib._a>",
        "/app/@shop/cart/a.ts",
        "/app/données/é.py",
        "/app/a.so.c",
        "/app/server2",
        "[vdso]",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect((struct function){"run", cases[i]}, (struct function){"run", cases[i]});
}

TEST(name_and_file_are_judged_together) {
    static const struct function cases[][2] = {
        {{"server+0x1a2b0", "/app/server"}, {"[server]", "/app/server"}},
        {{"[server]", "/app/server"}, {"[server]", "/app/server"}},
        {{"0x4a2b0", "/app/server"}, {"[server]", "/app/server"}},
        {{"0x7f12a4a2b0", ""}, {"[unknown code]", ""}},
        {{"libstdc++.so.6+0xa2b0", "/usr/lib/libstdc++.so.6"}, {"[libstdc++.so]", "libstdc++.so"}},
        {{"libz.so.1+0xa2b0", ""}, {"[libz.so]", ""}},
        {{"libcodecAb3xYz.so+0x10f9", "/tmp/libcodecAb3xYz.so"}, {"[libcodec.so]", "libcodec.so"}},
        {{"[vdso]+0x7c0", "[vdso]"}, {"[vdso]", "[vdso]"}},
        {{"net/http.(*conn).serve", "/usr/local/go/src/net/http/server.go"}, {"net/http.(*conn).serve", "server.go"}},
        {{"runtime.goexit", "/opt/go/src/runtime/asm_amd64.s"}, {"runtime.goexit", "asm_amd64.s"}},
        {{"runtime.main", "runtime/proc.go"}, {"runtime.main", "proc.go"}},
        {{"example.com/shop/cart.Sum", "/any/where/cart/sum.go"}, {"example.com/shop/cart.Sum", "sum.go"}},
        {{"main.main", "/src/cmd/a/main.go"}, {"main.main", "/src/cmd/a/main.go"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(cases[i][0], cases[i][1]);
}

/* Were any of these read again from each place, this would not end. */
TEST(a_huge_text_is_read_in_one_pass) {
    enum { BYTES = 512 * 1024 };
    static const char *const pieces[] = {"1", "1.", "a", "a-",          "../", "a/../",
                                         "[", "@",  "$", "(lambda at ", "@1",  ".1"};
    char *text = calloc(BYTES + 1, 1);
    struct function_identity found = {0};
    assert_non_null(text);
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        for (size_t at = 0; at < BYTES; at++)
            text[at] = pieces[i][at % strlen(pieces[i])];
        assert_true(function_identity_find(&found, text, text));
        assert_true(function_identity_find(&found, text, "a.go") && function_identity_find(&found, text, "A.java"));
    }
    function_identity_release(&found);
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_loses_what_was_made_up),
        cmocka_unit_test(a_name_keeps_what_its_author_wrote),
        cmocka_unit_test(a_path_loses_its_hashes_versions_and_temporary_parts),
        cmocka_unit_test(a_path_keeps_what_tells_two_files_apart),
        cmocka_unit_test(name_and_file_are_judged_together),
        cmocka_unit_test(a_huge_text_is_read_in_one_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
