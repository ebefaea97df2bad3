tacho_library(tacho_nvml
  SOURCES inventory.cc library.cc nvml_probe.cc readings.cc
  PUBLIC tacho_poller
  PRIVATE Nvidia::nvml_headers ${CMAKE_DL_LIBS})
