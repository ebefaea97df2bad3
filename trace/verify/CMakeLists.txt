file(GLOB rules CONFIGURE_DEPENDS rules/*.cc)
tacho_library(tacho_verify
  SOURCES example_text.cc flaw_rule.cc launch_sizes.cc rule.cc verifier.cc ${rules}
  PUBLIC tacho_merge)
set_target_properties(tacho_verify PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
