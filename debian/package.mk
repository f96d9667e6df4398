# The Debian package, and the slow checks that need a whole system. See docs/install.md and
# tests/README.md.
.PHONY: deb install uninstall check-deb test-deb-arm test-install test-guest \
	test-bookworm-arm64 test-python313

OWN_ARCH := $(shell dpkg --print-architecture 2>/dev/null)
ARCH := $(OWN_ARCH)
DEB_PACKAGES := build-essential debhelper dh-python libpython3-dev python3-cffi python3-click \
	python3-setuptools
CROSS_PACKAGES_arm64 := gcc-aarch64-linux-gnu libc6-dev-arm64-cross
CROSS_PACKAGES_armhf := gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
AS_ROOT = @[ "$$(id -u)" = 0 ] || { echo "This changes the system, so run: sudo make $@"; exit 1; }

deb: ## Build the Debian package in dist/; ARCH=arm64 or ARCH=armhf builds for a Pi
	$(if $(filter amd64 arm64 armhf,$(ARCH)),,$(error Use Debian, and ARCH=arm64, armhf or amd64))
	$(call need,$(DEB_PACKAGES) $(CROSS_PACKAGES_$(filter-out $(OWN_ARCH),$(ARCH))))
	@debian/build.sh $(ARCH) dist

install: ## Build the package, and install or upgrade it (with sudo)
	$(AS_ROOT)
	$(call need,$(DEB_PACKAGES))
	@built=$$(mktemp -d) && trap 'rm -rf "$$built"' EXIT && chmod 755 $$built && \
	debian/build.sh $(OWN_ARCH) $$built >/dev/null && apt-get update -qq && \
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --reinstall --allow-downgrades \
		-o Dpkg::Options::=--force-confold $$built/barkpad_*.deb

uninstall: ## Remove the package (with sudo); PURGE=1 also deletes settings, profiles and the log
	$(AS_ROOT)
	apt-get -y -qq $(if $(filter 1,$(PURGE)),purge,remove) barkpad

check-deb: deb ## Build the package, and check it with lintian
	$(call need,lintian)
	lintian --allow-root --fail-on error dist/barkpad_*_$(ARCH).deb

test-deb-arm: ## Cross-build both Pi packages, and run each one's demo under qemu
	$(call need,qemu-user)
	for arch in arm64 armhf; do \
		$(MAKE) check-deb ARCH=$$arch && tests/system/deb_under_qemu.sh $$arch || exit 1; \
	done

test-install: ## Install, upgrade and purge in a scratch Debian root (with sudo)
	tests/system/install.sh

test-guest: ## Run the service on 0.1.0's data, under systemd in a qemu guest (with sudo)
	$(call need,$(DEB_PACKAGES))
	tests/system/guest.sh

test-bookworm-arm64: ## Run the tests on Bookworm's arm64 packages, under qemu
	$(call need,$(TEST_PACKAGES) $(CROSS_PACKAGES_arm64) python3-pip qemu-user)
	tests/system/bookworm_arm64.sh $(TESTS)

test-python313: ## Run the tests on Python 3.13 with numpy 2.2 (needs micromamba)
	$(call need,$(BASE_PACKAGES) $(TEST_PACKAGES))
	tests/system/python313.sh $(TESTS)
