tacho_library(tacho_client
  SOURCES address.cc client.cc connect.cc import.cc publisher.cc
  PUBLIC tacho_requests absl::statusor
  PRIVATE tacho_grpc)

add_subdirectory(cluster)
add_subdirectory(cli)
