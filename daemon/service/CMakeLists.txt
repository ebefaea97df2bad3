tacho_library(tacho_service
  SOURCES catalog_view.cc collector_service.cc process_setup.cc profiler_service.cc publish_stream.cc read_streams.cc
          incident_pins.cc runtime_dir.cc
          server.cc target_reader.cc
  PUBLIC tacho_store tacho_device_pollers
  PRIVATE tacho_analyze tacho_export tacho_import tacho_grpc gRPC::grpc++_reflection spdlog::spdlog)
target_sources(tacho_service PRIVATE capture.cc device_progress.cc recorder_view.cc)
target_link_libraries(tacho_service PRIVATE tacho_recorder)
target_compile_definitions(tacho_service PUBLIC TACHO_VERSION="${PROJECT_VERSION}")
