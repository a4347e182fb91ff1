include tests/fuzz/world/world.mk
FUZZ_SOURCES_netlink := $(WORLD_SOURCES)
FUZZ_LIBRARIES_netlink := $(WORLD_LIBRARIES)
FUZZ_LDFLAGS_netlink := $(WORLD_LDFLAGS)
