tacho_library(tacho_client
  SOURCES client.cc import.cc publisher.cc
  PUBLIC tacho_requests absl::statusor
  PRIVATE tacho_grpc)

add_subdirectory(cli)
