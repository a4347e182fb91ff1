# The broker's own code, but for its main() and the parts that need an adapter or privilege.
WORLD_SOURCES := $(wildcard tests/fuzz/world/*.c) $(filter-out broker/start/% %/main.c %/adapter.c \
	%/monitor_link.c %/confinement.c %/listener.c,$(BROKER_SOURCES))
WORLD_LIBRARIES := $(BROKER_LIBRARIES)
WORLD_LDFLAGS := $(addprefix -Xlinker --wrap=,socket bind route_find getsockopt netlink_connect netlink_ask rdma_cm_solicit \
	rtnl_link_alloc_cache rtnl_addr_alloc_cache clock_gettime timerfd_settime epoll_wait)
