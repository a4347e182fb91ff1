FUZZ_SOURCES_worker = $(WORKER_CORE) tests/unit/worker/mock_host.c
