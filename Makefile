# A thin front to CMakePresets.json. Extra settings go in CMAKE_FLAGS, such as -DONESIDE_CUDA=OFF.

PREFIX ?= /usr/local
PRESET ?= release
# Two more than the CPUs, since many tests mostly wait.
TEST_JOBS ?= $(shell nproc | awk '{ print $$1 + 2 }')
BUILD := build/$(PRESET)
CONFIGURE := cmake --preset $(PRESET) --log-level=WARNING $(CMAKE_FLAGS)
# Only `demo`, `test` and `soak` install packages. The other targets name those that are missing.
CONFIGURE_PRODUCT := $(CONFIGURE) -DONESIDE_BUILD_TESTS=OFF || \
  { scripts/install-packages --name-only build; exit 1; }

.PHONY: all demo test soak install clean
.NOTPARALLEL:

all:
	@$(CONFIGURE_PRODUCT)
	cmake --build $(BUILD)

demo:
	@scripts/install-packages build
	$(CONFIGURE) -DONESIDE_BUILD_TESTS=OFF
	@scripts/demo $(BUILD)

test:
	@scripts/install-packages test
	@scripts/python-environment
	$(CONFIGURE) -DONESIDE_BUILD_TESTS=ON
	cmake --build $(BUILD)
	ctest --preset $(PRESET) --parallel $(TEST_JOBS)

soak:
	@scripts/install-packages test
	$(CONFIGURE) -DONESIDE_BUILD_TESTS=ON
	cmake --build $(BUILD) --target soak_programs
	$(BUILD)/tests/bin/soak $(SOAK_FLAGS)

install:
	@$(CONFIGURE_PRODUCT)
	cmake --build $(BUILD) --target product
	cmake --install $(BUILD) --prefix "$(PREFIX:~/%=$(HOME)/%)"

clean:
	rm -rf build
