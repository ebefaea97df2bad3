tacho_test(store_test
  SOURCES bounded_merge_test.cc catalog_test.cc check_store_test.cc chunk_reader_test.cc
          fake_file_system.cc fixtures.cc frozen_store_test.cc
          import_transaction_test.cc live_sources_test.cc
          recovery_test.cc retention_test.cc shipping_queue_test.cc store_test.cc
  PRIVATE tacho_store spdlog::spdlog)
