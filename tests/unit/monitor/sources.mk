UNIT_SOURCES_monitor := broker/monitor/netlink.c
