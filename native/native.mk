# Checks of the C kernel. Included by the Makefile.

ARM_PACKAGES := gcc-aarch64-linux-gnu gcc-arm-linux-gnueabihf libc6-dev-arm64-cross \
	libc6-dev-armhf-cross qemu-user
SANITIZED := build/sanitized
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# Python itself is not sanitized, so the runtime must be loaded first and its leaks ignored.
WITH_SANITIZERS = LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
	PYTHONMALLOC=malloc PYTHONPATH=$(SANITIZED)
# A sanitizer's report goes to the real standard error.
SANITIZED_PYTEST = $(WITH_SANITIZERS) $(BIN)/pytest -q --capture=sys

.PHONY: check-native arm-tools check-arm check-sanitized sanitized-build fuzz

check-native: check-sanitized check-arm ## Test the C under ASan and UBSan, and on ARM under qemu

# With these installed, `make test` includes the ARM tests.
arm-tools:
	$(call need,$(ARM_PACKAGES))

check-arm: $(VENV)/.test arm-tools
	$(BIN)/pytest -q tests/dtw/test_arm.py

check-sanitized: sanitized-build
	$(SANITIZED_PYTEST) tests/dtw $(patsubst %,--ignore tests/dtw/test_%.py,arm dtw_python manual plots)

fuzz: sanitized-build ## Fuzz the C's shapes and options for some minutes, under the sanitizers
	$(SANITIZED_PYTEST) -m soak --timeout 0 tests/dtw/test_fuzz.py

# A copy of the package with a sanitized kernel. Any compiler warning fails it.
# Optimising the instrumented loops would take ten times as long to compile.
sanitized-build: $(VENV)/.test
	rm -rf $(SANITIZED) && mkdir -p $(SANITIZED) && cp -r firmware_py/barkpad $(SANITIZED)
	$(BIN)/python -Bc 'from native.binding import ffi; ffi.emit_c_code("$(SANITIZED)/binding.c")'
	$(CC) -shared -fPIC $$(cat native/cflags) -O0 -g1 -Werror $(SANITIZERS) -Inative \
		-isystem $$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))') \
		$(SANITIZED)/binding.c native/*.c native/*/*.c -lm \
		-o $(SANITIZED)/barkpad/kernel/_native.abi3.so
	$(WITH_SANITIZERS) $(BIN)/python -c \
		'from barkpad.kernel import _native; assert "$(SANITIZED)" in _native.__file__'
