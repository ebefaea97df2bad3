tacho_library(tacho_kineto
  SOURCES endpoint.cc errand.cc identity.cc protocol.cc registry.cc shared_folder.cc trace_folder.cc
  PUBLIC tacho_model tacho_requests Threads::Threads
  PRIVATE tacho_recorder absl::random_random spdlog::spdlog)
