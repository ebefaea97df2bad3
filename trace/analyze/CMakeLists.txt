file(GLOB sources CONFIGURE_DEPENDS *.cc)
tacho_library(tacho_analyze SOURCES ${sources} PUBLIC tacho_verify absl::node_hash_map)
set_target_properties(tacho_analyze PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
