UNIT_SOURCES_config :=
