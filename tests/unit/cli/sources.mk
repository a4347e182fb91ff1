# fake_daemon.c stands in for the socket to the broker.
UNIT_SOURCES_cli := $(filter-out %/main.c %/daemon.c %/generate.c,$(sort $(ACME_SOURCES) $(CTL_SOURCES)))
UNIT_LIBRARIES_cli := json-c libcap-ng
