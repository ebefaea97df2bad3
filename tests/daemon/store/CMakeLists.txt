tacho_test(store_test
  SOURCES fixtures.cc store_test.cc
  PRIVATE tacho_store)
