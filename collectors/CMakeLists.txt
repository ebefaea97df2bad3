# Each collector writes to a Sink, and knows nothing else of the daemon.
add_subdirectory(poller)
add_subdirectory(sysfs)

tacho_library(tacho_device_pollers
  SOURCES device_pollers.cc
  PUBLIC tacho_poller
  PRIVATE tacho_sysfs)

if(TACHO_HAVE_NVML)
  add_subdirectory(nvml)
  target_link_libraries(tacho_device_pollers PRIVATE tacho_nvml)
  target_compile_definitions(tacho_device_pollers PRIVATE TACHO_HAVE_NVML)
endif()
add_subdirectory(cupti)
add_subdirectory(kineto)
