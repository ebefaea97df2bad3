tacho_library(tacho_fleet
  SOURCES forwarder.cc source_link.cc
  PUBLIC tacho_store tacho_requests
  PRIVATE tacho_client spdlog::spdlog Threads::Threads)
