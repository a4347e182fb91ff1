include tests/fuzz/world/world.mk
FUZZ_SOURCES_clients := $(WORLD_SOURCES)
FUZZ_LIBRARIES_clients := $(WORLD_LIBRARIES)
FUZZ_LDFLAGS_clients := $(WORLD_LDFLAGS)
