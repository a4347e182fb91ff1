# fake_daemon.c stands in for the socket to the broker, and fake_node.c for the kernel.
UNIT_SOURCES_cli := $(filter-out $(addprefix %/,main.c daemon.c generate.c node.c network.c rdma_cm.c), \
	$(sort $(ACME_SOURCES) $(CTL_SOURCES)))
UNIT_LIBRARIES_cli := json-c libcap-ng smartcols
