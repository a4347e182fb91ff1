FUZZ_SOURCES_addresses :=
