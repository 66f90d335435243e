# The everyday commands. Each installs what it needs first; docs/building.md describes them.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.NOTPARALLEL:
.PHONY: build install demo bench check check-packages test test-full test-peers sanitize lint
.PHONY: sanitize-host format configure clean

BUILD ?= build
CACHE ?= $(BUILD)
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
BENCH ?= run
SANITIZERS ?= address,undefined thread
# With relative paths in its keys, ccache also serves the tests that build copies of this tree.
export CCACHE_BASEDIR ?= $(CURDIR)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

COMPILE = cmake --build $(BUILD) --parallel $(JOBS)
WITH_PACKAGE = PYTHONPATH="$(abspath $(BUILD))/python$${PYTHONPATH:+:$$PYTHONPATH}"
CXX_FILES = $(shell find include src python tools bench examples tests -regex '.*\.\([ch]\|[ch]pp\|cu\)')
CTEST_FILTER = --exclude-regex '(^|/)Full'
PYTEST_FILTER = -m 'not full'

build: configure
	$(COMPILE)

install: configure
	$(COMPILE) --target estoc estoc_blas estoc_simulated_runtime estoc-profiler
	cmake --install $(BUILD) --prefix "$(PREFIX)"

demo: configure
	$(COMPILE) --target estoc-profiler
	$(BUILD)/bin/estoc-profiler $(ARGS)

bench: build
	@scripts/setup.sh bench models
	$(WITH_PACKAGE):examples python3 bench/$(BENCH).py \
	  $(if $(filter run,$(BENCH)),--chart $(BUILD)/speed.svg) $(ARGS)

check check-packages sanitize-host: export ESTOC_CACHE_DIR ?= $(abspath $(CACHE))/kernel-cache
check: build
	@scripts/setup.sh test $(if $(PYTEST_FILTER),,models)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_FILTER)
	ESTOC_BUILD_DIR="$(abspath $(BUILD))" $(WITH_PACKAGE) python3 -m pytest -n 2 $(PYTEST_FILTER)

check-packages: build
	@scripts/setup.sh packages
	ESTOC_BUILD_DIR="$(abspath $(BUILD))" python3 -m pytest tests/packages $(PYTEST_FILTER)

test lint: STRICT = -DESTOC_WARNINGS_AS_ERRORS=ON
test: check check-packages lint

test-full: CTEST_FILTER =
test-full: PYTEST_FILTER =
test-full: test

test-peers: build
	@scripts/setup.sh test
	test -d $(BUILD)/peers || python3 -m pip install --quiet --no-deps --target $(BUILD)/peers \
	  triton==3.9.0 nvidia-cutlass==4.2.0.0
	PYTHONPATH=$(abspath $(BUILD))/peers:$(abspath $(BUILD))/python ESTOC_BUILD=$(abspath $(BUILD)) \
	  python3 -m pytest tests/peers

# racecheck takes only the workloads in which it reports no false hazard: see docs/building.md.
sanitize: export ESTOC_DEVICE = gpu
sanitize: export PYTORCH_NO_CUDA_MEMORY_CACHING = 1
sanitize: build
	@scripts/setup.sh test
	for tool in memcheck synccheck racecheck; do \
	  check="compute-sanitizer --tool $$tool --error-exitcode 1 --kernel-name kns=estoc"; \
	  $$check $(BUILD)/bin/test-ops --gtest_brief=1 --gtest_filter='*OperationForms.*:Fitted.*'; \
	  programs=(workloads "campaign 0 6400 --variants 1"); \
	  [[ $$tool != racecheck ]] || programs=("workloads --racecheck"); \
	  for program in "$${programs[@]}"; do \
	    $(WITH_PACKAGE):tests/python $$check python3 -m $$program; \
	  done; \
	done

# Some tests ask for more memory than there can be, and expect an error.
sanitize-host: export ASAN_OPTIONS = allocator_may_return_null=1
sanitize-host: export TSAN_OPTIONS = allocator_may_return_null=1
sanitize-host:
	@scripts/setup.sh build
	for kinds in $(SANITIZERS); do \
	  folder=$(BUILD)/sanitize-$${kinds%%,*}; \
	  cmake -S . -B $$folder -G Ninja --log-level=WARNING \
	    -DCMAKE_{C,CXX}_FLAGS="-g1 -fsanitize=$$kinds -fno-sanitize-recover=all"; \
	  cmake --build $$folder --parallel $(JOBS); \
	  ctest --test-dir $$folder --parallel $(JOBS) --output-on-failure $(CTEST_FILTER); \
	done

lint: configure
	@scripts/setup.sh lint test
	@clang-format --dry-run --Werror $(CXX_FILES)
	python3 -m ruff format --check
	python3 -m ruff check
	python3 -m mypy
	$(COMPILE) --target check-device-code
	python3 scripts/tidy.py $(BUILD) $(CACHE)/tidy-cache $(JOBS)

format:
	@scripts/setup.sh lint
	@clang-format -i $(CXX_FILES)
	python3 -m ruff check --select I --fix
	python3 -m ruff format

configure:
	@scripts/setup.sh build
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DESTOC_BUILD_PYTHON=ON $(STRICT) \
	  -DPython_EXECUTABLE="$$(python3 -c 'import sys; print(sys.executable)')" \
	  -DCMAKE_PREFIX_PATH="$$(python3 -c 'import site; print(site.getsitepackages()[0])')"

clean:
	rm -rf $(BUILD)
