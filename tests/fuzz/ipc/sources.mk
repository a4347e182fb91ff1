include tests/fuzz/world/world.mk
FUZZ_SOURCES_ipc := $(WORLD_SOURCES)
FUZZ_LIBRARIES_ipc := $(WORLD_LIBRARIES)
FUZZ_LDFLAGS_ipc := $(WORLD_LDFLAGS)
