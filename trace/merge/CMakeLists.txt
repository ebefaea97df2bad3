file(GLOB sources CONFIGURE_DEPENDS *.cc spyre/*.cc)
tacho_library(tacho_merge
  SOURCES ${sources}
  PUBLIC tacho_model tacho_requests Threads::Threads
  PRIVATE simdjson::simdjson PkgConfig::re2)
