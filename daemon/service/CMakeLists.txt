file(GLOB sources CONFIGURE_DEPENDS *.cc)
tacho_library(tacho_service
  SOURCES ${sources}
  PUBLIC tacho_fleet tacho_kineto tacho_store tacho_device_pollers tacho_requests
  PRIVATE tacho_analyze tacho_client tacho_export tacho_import tacho_recorder tacho_grpc
          gRPC::grpc++_reflection OpenSSL::SSL spdlog::spdlog)
target_compile_definitions(tacho_service PUBLIC TACHO_VERSION="${PROJECT_VERSION}")
