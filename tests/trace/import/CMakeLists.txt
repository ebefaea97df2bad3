tacho_test(import_test
  SOURCES imported.cc known_answers_test.cc
  PRIVATE tacho_import)
