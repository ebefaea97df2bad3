tacho_test(merge_test
  SOURCES alignment_test.cc devices_test.cc spill_sorter_test.cc timeline_test.cc
          arg_reader_test.cc
  PRIVATE tacho_merge tacho_test_job)
