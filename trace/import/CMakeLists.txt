file(GLOB sources CONFIGURE_DEPENDS *.cc dialects/*.cc)
tacho_library(tacho_import
  SOURCES ${sources}
  PUBLIC tacho_model absl::function_ref
  PRIVATE absl::cord simdjson::simdjson PkgConfig::isal PkgConfig::xxhash PkgConfig::zstd
          Threads::Threads)
# One unit, so that the small functions on an event's path are inlined across files.
set_target_properties(tacho_import PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
