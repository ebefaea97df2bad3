add_subdirectory(store)
add_subdirectory(service)

tacho_program(tachod
  SOURCES config.cc main.cc
  PRIVATE tacho_service CLI11::CLI11 spdlog::spdlog tomlplusplus::tomlplusplus)
