FUZZ_SOURCES_options :=
