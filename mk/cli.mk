# What ibacmctl is linked with, by pkg-config name.
CTL_LIBRARIES := json-c libcap-ng libnl-route-3.0 smartcols

# promtool, which checks `ibacmctl metrics`. Installing its package would start a Prometheus server.
$(BUILD)/promtool:
	@mk/scripts/install-packages --unpack $@.package prometheus
	@mv $@.package/usr/bin/promtool $@ && touch $@ && rm -r $@.package

fabric-parts: $(BUILD)/promtool

.PHONY: test-alerts
test-alerts: $(BUILD)/promtool ## check the Prometheus alert rules
	$(Q)$(BUILD)/promtool test rules tests/alerts/cases.yml

test: test-alerts
