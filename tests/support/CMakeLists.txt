tacho_library(tacho_test_support
  SOURCES files.cc memory_snapshot.cc
  PUBLIC tacho_model GTest::gmock)
