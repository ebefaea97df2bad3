tacho_test(analyze_test SOURCES summarize_test.cc PRIVATE tacho_analyze tacho_test_job)
