tacho_test(model_test
  SOURCES args_test.cc source_test.cc text_test.cc wire_test.cc
  PRIVATE tacho_model tacho_test_job)
