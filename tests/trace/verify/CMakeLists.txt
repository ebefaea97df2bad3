tacho_test(verify_test
  SOURCES launch_rules_test.cc launch_sizes_test.cc source_rules_test.cc time_rules_test.cc
  PRIVATE tacho_verify tacho_test_job)
