file(GLOB sources CONFIGURE_DEPENDS *.cc)
tacho_test(analyze_test SOURCES ${sources} PRIVATE tacho_analyze tacho_test_job)
