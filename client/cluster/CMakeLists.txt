file(GLOB sources CONFIGURE_DEPENDS *.cc)
tacho_library(tacho_cluster
  SOURCES ${sources}
  PUBLIC tacho_client
  PRIVATE tacho_analyze tacho_grpc tacho_service)
