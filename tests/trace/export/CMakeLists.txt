tacho_test(export_test
  SOURCES chrome_export_test.cc lanes_test.cc message_json_test.cc
  PRIVATE tacho_export tacho_test_job)
