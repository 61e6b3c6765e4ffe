# Each target installs what it needs, into ~/.cache/rouse.

CARGO := scripts/cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
ROUSE := $(TARGET)/release/rouse

# The crates under daemon/, always together and in this profile. Any other choice would compile
# wasmtime again.
DAEMON := --locked --release
DAEMON_CRATES := roused $(patsubst daemon/%/Cargo.toml,rouse-%,$(wildcard daemon/*/Cargo.toml))
OTHERS := --locked --workspace $(addprefix --exclude ,$(DAEMON_CRATES))
PLUGINS := $(OTHERS)
PARSERS := --manifest-path fuzz/Cargo.toml --no-default-features --target-dir $(TARGET)

# The tests of daemon/workspace, which run again with a recent git and with Git LFS.
GIT_TESTS := $(patsubst daemon/workspace/src/tests/%,tests::%::,\
	$(basename $(wildcard daemon/workspace/src/tests/*)))

FUZZ_TARGETS ?= wire providers shell text backlog link
FUZZ_SECONDS ?= 120

.PHONY: build demo test lint soak fuzz bench dist help
.NOTPARALLEL:

build: ## Build target/release/rouse
	$(CARGO) build $(DAEMON) --bin rouse

demo: build ## Build, then watch a lead delegate and three jobs land, at no cost
	$(ROUSE) demo

test: lint ## Run the lints and every test, those on real agents too
	scripts/install-agents
	scripts/install-sshd
	scripts/install-bubblewrap
	scripts/install-kubernetes
	$(CARGO) test $(OTHERS)
	$(CARGO) test $(PARSERS)
	$(CARGO) test $(DAEMON)
	scripts/test-web $(ROUSE)
	git=$$(scripts/install-git); [ -z "$$git" ] || \
		PATH="$$git:$$PATH" $(CARGO) test $(DAEMON) --lib -- $(GIT_TESTS)

lint: fuzz/Cargo.lock ## Check formatting, and run the linters with warnings denied
	$(CARGO) fmt --all --check
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy $(OTHERS) --all-targets -- -D warnings
	$(CARGO) clippy $(PARSERS) --lib --test seeded -- -D warnings
	$(CARGO) --wasm clippy $(PLUGINS) --target wasm32-unknown-unknown --target-dir $(TARGET)/wasm-lint -- -D warnings
	$(CARGO) clippy $(DAEMON) --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --locked --package rouse-sdk --all-features --no-deps
	scripts/lint-python
	scripts/lint-web

soak: ## Run the long simulation, then kill a loaded daemon 200 times
	$(CARGO) test $(DAEMON) --lib -- --ignored --nocapture
	$(CARGO) test $(DAEMON) --test e2e -- --ignored --nocapture soak

fuzz: fuzz/Cargo.lock ## Fuzz each parser for FUZZ_SECONDS; needs cargo-fuzz
	ROUSE_CORPUS=$(CURDIR)/fuzz/corpus $(CARGO) test $(PARSERS)
	for target in $(FUZZ_TARGETS); do \
		$(CARGO) fuzz run --sanitizer none $$target -- \
			-max_total_time=$(FUZZ_SECONDS) -timeout=10 -close_fd_mask=2 || exit; \
	done

# The versions that the daemon is built with.
fuzz/Cargo.lock: Cargo.lock
	cp $< $@

bench: ## Measure against the goals; ARGS="--quick idle" picks a size and rows
	scripts/install-kubernetes
	ROUSE_PEERS=$$(scripts/install-peers) \
	$(CARGO) bench --locked --profile release --bench bench -- $(ARGS)

dist: build ## Pack the binary, completions and man pages into target/dist
	scripts/dist $(ROUSE) $(TARGET)/dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-6s %s\n", $$1, $$2 }' Makefile
