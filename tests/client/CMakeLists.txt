tacho_test(client_test SOURCES client_test.cc PRIVATE tacho_client tacho_service tacho_test_job)
