tacho_test(import_test
  SOURCES describe_test.cc dialects/dialect_test.cc form_test.cc header_test.cc imported.cc
          input_test.cc known_answers_test.cc manifest_test.cc mend_test.cc numbers_test.cc
          pipeline_test.cc sequencer_test.cc skeleton_tree_test.cc
          benchmark_results_test.cc hlo_module_test.cc
  PRIVATE tacho_import PkgConfig::isal PkgConfig::zstd)
