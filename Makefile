# `make` builds podprof. docs/contributing.md describes the other targets.
VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
MAKEFLAGS += -j$(shell nproc) --no-builtin-rules --no-print-directory
export VERSION

find = $(sort $(shell find $(1) -type f -name '$(2)' -not -path '*/node_modules/*' 2>/dev/null))
sources = $(filter-out $(FOREIGN_SOURCES),$(call find,$(1),*.c))
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))
quiet = $(if $(V),,@echo '  $(1) $@';) mkdir -p $(@D);

# The compiler decides the architecture. The other folders of agent/arch/ are neither built nor linted.
ARCH := $(subst aarch64,arm64,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))))
FOREIGN_SOURCES := $(filter-out agent/arch/$(ARCH)/%,$(wildcard agent/arch/*/*.c))

PACKAGES := libcurl libcjson openssl yaml-0.1 libprotobuf-c libevent libevent_openssl zlib sqlite3 libelf libdw liblzma \
    libpcre2-8
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DPODPROF_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen
CFLAGS ?= -O2 -g
HARDEN := -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection -fPIE
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
COMPILE = $(LANGUAGE) $(WARNINGS) -ffile-prefix-map=$(CURDIR)=. -MMD -MP -c $< -o $@
LDLIBS = -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -liberty -lm

# ---- Programs: each is its folder, and what it takes from common/ and contract/ --------------------------------------

PROTOS := $(call find,common collector,*.proto)
GENERATED := $(PROTOS:%.proto=$(BUILD)/gen/%.pb-c.c)
COMMON := $(call sources,common contract) $(GENERATED)
DECISIONS := $(call sources,webhook/decisions)
SYMBOLIZER := $(call sources,collector/symbolizer)
SERVERS := webhook sidecar collector certs
PROGRAMS := $(BUILD)/bin/podprof $(SERVERS:%=$(BUILD)/bin/podprof-%) $(BUILD)/bin/podprof-wait \
    $(BUILD)/bin/podprof-symbolizer
AGENT_FILES := $(BUILD)/lib/libpodprof.so $(BUILD)/lib/podprof-launch

.PHONY: all
all: $(PROGRAMS) $(AGENT_FILES)

$(BUILD)/gen/%.pb-c.c: %.proto
	$(call quiet,PROTO) protoc-c --c_out=$(BUILD)/gen $<

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	$(call quiet,CC) $(CC) $(CFLAGS) $(HARDEN) -ffunction-sections -fdata-sections $(COMPILE)

# The collector takes its pages in with .incbin, which the compiler's dependency lists leave out.
$(foreach kind,obj san,$(BUILD)/$(kind)/collector/assets.o): $(call find,collector/ui,*)

$(BUILD)/obj/common.a: $(call objects,obj,$(COMMON))
$(BUILD)/obj/decisions.a: $(call objects,obj,$(DECISIONS))
$(BUILD)/%.a:
	$(call quiet,AR) rm -f $@; $(AR) rcsT $@ $^

$(BUILD)/bin/podprof: $(call objects,obj,$(call sources,cli)) $(BUILD)/obj/decisions.a
$(foreach server,$(SERVERS),$(eval $(BUILD)/bin/podprof-$(server): \
    $(call objects,obj,$(filter-out sidecar/supervisor/wait/% $(SYMBOLIZER),$(call sources,$(server))))))
$(BUILD)/bin/podprof-wait: $(BUILD)/obj/sidecar/supervisor/wait/main.o
$(BUILD)/bin/podprof-symbolizer: $(call objects,obj,$(SYMBOLIZER))
$(BUILD)/bin/podprof-symbolizer: LDLIBS += $(shell pkg-config --libs libdebuginfod libseccomp)
$(PROGRAMS): $(BUILD)/obj/common.a
	$(call quiet,LD) $(CC) $(LDFLAGS) -pie -Wl,-z,relro,-z,now,--gc-sections -o $@ \
	    $(filter-out $<,$^) $< $(LDLIBS)

# ---- What runs in the app's container --------------------------------------------------------------------------------

LAUNCHER := $(call sources,agent/launcher)
ENROLMENT := agent/core/enroll.c agent/core/writer.c agent/core/thread_names.c agent/samplers/heap/blocks.c
WALKER := agent/unwind/unwind.c agent/unwind/cfi.c $(call sources,agent/arch)
BOTH := $(call sources,agent/exec common/binary) contract/preload_list.c contract/sample_labels.c
AGENT := $(sort $(filter-out $(LAUNCHER),$(call sources,agent)) $(BOTH))
AGENT_FLAGS_arm64 := -mno-outline-atomics
# A hook can be called on a misaligned stack, as in any signal handler under QEMU 7.
AGENT_FLAGS_x86_64 := -Wa,-muse-unaligned-vector-move
AGENT_FLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-stack-protector -U_FORTIFY_SOURCE -fno-plt \
    -fasynchronous-unwind-tables -ffunction-sections -fdata-sections $(AGENT_FLAGS_$(ARCH))

$(BUILD)/agent/%.o: %.c
	$(call quiet,CC) $(CC) $(CFLAGS) $(AGENT_FLAGS) $(COMPILE)

$(BUILD)/lib/libpodprof.so: $(call objects,agent,$(AGENT)) hack/link-agent
	$(call quiet,LD) CC='$(CC)' hack/link-agent $@ $(filter %.o,$^)

$(BUILD)/lib/podprof-launch: $(call objects,agent,$(LAUNCHER) $(ENROLMENT) $(WALKER) $(BOTH))
	$(call quiet,LD) $(CC) -static-pie -s -Wl,--gc-sections -o $@ $^ -lm

# ---- Tests -----------------------------------------------------------------------------------------------------------

TESTABLE := $(filter-out %/main.c $(SYMBOLIZER), \
    $(call sources,webhook sidecar collector certs cli agent/unwind agent/arch)) \
    agent/launcher/inits.c $(ENROLMENT) $(COMMON)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(call find,tests/unit,test_*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(call find,tests/fuzz,fuzz_*.c))
PYTEST := /usr/bin/python3 -m pytest

$(BUILD)/san/%.o: %.c | $(GENERATED)
	$(call quiet,CC) $(CC) $(SANITIZE) $(COMPILE)
$(BUILD)/san/all.a: $(call objects,san,$(TESTABLE))
$(BUILD)/tests/unit/%: $(BUILD)/san/tests/unit/%.o $(BUILD)/san/all.a
	$(call quiet,LD) $(CC) $(SANITIZE) -o $@ $^ $(LDLIBS) -lcmocka

$(BUILD)/fuzz/%.o: %.c | $(GENERATED)
	$(call quiet,CC) clang $(SANITIZE) -fsanitize=fuzzer-no-link $(COMPILE) -Wno-error
$(BUILD)/fuzz/all.a: $(call objects,fuzz,$(TESTABLE))
$(BUILD)/tests/fuzz/%: $(BUILD)/fuzz/tests/fuzz/%.o $(BUILD)/fuzz/all.a
	$(call quiet,LD) clang $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

.PHONY: test unit-tests matrix soak firefox nodes bench fuzz fuzzers
unit-tests: $(UNIT_TESTS)
fuzzers: $(FUZZERS)

# ARGS goes to pytest: make test ARGS='-k policy'. Most tests wait more than they compute, so three run at once.
test:
	hack/setup build test
	$(MAKE) all unit-tests
	$(PYTEST) -m 'not matrix and not soak' -n 3 --dist loadgroup tests/cluster tests/integration tests/unit $(ARGS)

matrix soak:
	hack/setup build test $@
	$(MAKE) all
	$(PYTEST) -m $@ tests/integration tests/cluster $(ARGS)

# Firefox calls its maker at each start, so it gets a network with nothing but loopback.
firefox:
	hack/setup build test firefox
	$(MAKE) all
	PODPROF_BROWSER=firefox unshare --net sh -c 'ip link set lo up && exec "$$@"' - \
	    $(PYTEST) tests/integration/test_collector_ui.py tests/integration/test_page_*.py $(ARGS)

nodes:
	hack/setup build test nodes
	$(MAKE) all
	hack/nodes $(ARGS)

bench:
	hack/setup build test bench
	$(MAKE) all
	$(PYTEST) tests/bench $(ARGS)

fuzz:
	hack/setup build fuzz
	$(MAKE) fuzzers
	hack/fuzz $(FUZZERS)

# ---- Lint ------------------------------------------------------------------------------------------------------------

FOLDERS := agent certs cli collector common contract sidecar tests webhook
C_FILES := $(call sources,$(FOLDERS))
SCRIPTS = $(shell grep -rlE '^#!.*(bash|/sh)$$|^# shellcheck shell=' .ci hack tests)

$(BUILD)/tidy/%.ok: %.c .clang-tidy | $(GENERATED)
	$(call quiet,TIDY) clang -MM -MP -MT $@ -MF $(@:.ok=.d) $(LANGUAGE) $< && \
	    clang-tidy --quiet $< -- $(LANGUAGE) -fno-caret-diagnostics && touch $@

.PHONY: lint tidy format
tidy: $(C_FILES:%.c=$(BUILD)/tidy/%.ok)

lint:
	hack/setup build lint
	clang-format --dry-run --Werror $$(git ls-files -co --exclude-standard '*.[ch]' '*.cc')
	shellcheck -x $(SCRIPTS)
	.tools/ruff/bin/ruff check .
	.tools/ruff/bin/ruff format --check .
	for check in hack/check-*; do $$check || exit; done
	$(MAKE) tidy

format:
	clang-format -i $$(git ls-files -co --exclude-standard '*.[ch]' '*.cc')
	.tools/ruff/bin/ruff check --quiet --select I --fix .
	.tools/ruff/bin/ruff format .

# ---- Packaging -------------------------------------------------------------------------------------------------------

.PHONY: install image dist manifests demo clean
install: all
	install -D -t '$(DESTDIR)$(PREFIX)/bin' $(PROGRAMS)
	install -D -t '$(DESTDIR)$(PREFIX)/lib' $(AGENT_FILES)

image: all
	hack/image $(BUILD)/podprof-image.tar

dist: all
	hack/dist

manifests:
	hack/render-manifests

demo:
	hack/demo

clean:
	rm -rf $(BUILD)

.SECONDARY:
.DELETE_ON_ERROR:
-include $(call find,$(BUILD)/obj $(BUILD)/agent $(BUILD)/san $(BUILD)/fuzz $(BUILD)/tidy,*.d)
