# What the build, the tests and the linters need from Debian. None of these packages has a service.
# A target that sets itself up depends on one of the deps targets and builds with $(SUBMAKE).
BUILD_PACKAGES := gcc libc6-dev pkg-config libibverbs-dev libibumad-dev libseccomp-dev \
	libcap-ng-dev libnl-route-3-dev libjson-c-dev librdmacm-dev libsmartcols-dev
BED_PACKAGES := python3 iproute2 mount util-linux ibsim-utils libumad2sim0 infiniband-diags \
	libwrap0 libsystemd0
TEST_PACKAGES := libcriterion-dev $(BED_PACKAGES)
LINT_PACKAGES := clang clang-format clang-tidy shellcheck pyflakes3

# A second make sees the compiler that the first has only just installed.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc))
SUBMAKE = $(MAKE) $(SUBMAKE_FLAGS)

.PHONY: deps deps-bed deps-test deps-lint stock
deps: ## install the missing packages that the build needs
	@mk/scripts/install-packages $(BUILD_PACKAGES)

deps-bed:
	@mk/scripts/install-packages $(BUILD_PACKAGES) $(BED_PACKAGES)

deps-test: ## the same for the unit and fabric tests
	@mk/scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)

deps-lint: ## the same for the linters
	@mk/scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)

# Installing these would start services, and a stray subnet manager can take over a real fabric.
# $(STOCK)/libdir leads to the libraries and to the folder with stock's provider.
STOCK := $(BUILD)/stock
STOCK_PACKAGES := ibacm opensm libopensm9 libosmcomp5 libosmvendor5

stock: $(STOCK)/.unpacked ## unpack Debian's ibacm and OpenSM into build/stock
$(BUILD)/stock/.unpacked:
	@mk/scripts/install-packages --unpack $(@D) $(STOCK_PACKAGES)
	@cd $(@D) && ln -sfn "$$(find usr/lib* -name libibacmp.so | sed 's|/ibacm/[^/]*$$||')" libdir
	@touch $@
