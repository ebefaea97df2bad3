add_subdirectory(inject)

find_library(TACHO_LIBIBERTY iberty REQUIRED)

tacho_library(tacho_recorder
  SOURCES decoder.cc describe.cc handshake.cc identity.cc names.cc recorder.cc recording.cc
          ring_reader.cc session.cc
  PUBLIC tacho_model Threads::Threads
  PRIVATE absl::cleanup simdjson::simdjson spdlog::spdlog ${TACHO_LIBIBERTY})
