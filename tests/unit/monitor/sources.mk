UNIT_SOURCES_monitor := broker/monitor/kernel_replies.c
