tacho_library(tacho_poller
  SOURCES poller.cc poller_source.cc probe.cc
  PUBLIC tacho_model
  PRIVATE spdlog::spdlog)
