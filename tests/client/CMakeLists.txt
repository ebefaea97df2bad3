tacho_test(client_test SOURCES client_test.cc host_list_test.cc
           PRIVATE tacho_client tacho_cluster tacho_service tacho_test_job)
