add_subdirectory(store)
add_subdirectory(fleet)
add_subdirectory(service)
add_subdirectory(clickhouse)
add_subdirectory(metrics)

tacho_program(tachod
  SOURCES access_file.cc config.cc logging.cc main.cc
  PRIVATE tacho_clickhouse tacho_client tacho_metrics tacho_service CLI11::CLI11 PkgConfig::systemd
          spdlog::spdlog tomlplusplus::tomlplusplus)
