# promtool, which checks `ibacmctl metrics`. Installing its package would start a Prometheus server.
$(BUILD)/promtool:
	@mk/install-packages --unpack $@.package prometheus
	@mv $@.package/usr/bin/promtool $@ && touch $@ && rm -r $@.package

fabric-parts: $(BUILD)/promtool
