FUZZ_SOURCES_routes :=
