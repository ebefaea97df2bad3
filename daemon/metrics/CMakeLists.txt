tacho_library(tacho_metrics
  SOURCES device_metrics.cc job_counters.cc metrics.cc
  PUBLIC tacho_service
  PRIVATE tacho_merge prometheus-cpp::pull spdlog::spdlog)
