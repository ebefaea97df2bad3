# Each folder is one target, so that a dependency in the wrong direction does not link.

function(tacho_configure name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  target_sources(${name} PRIVATE ${ARG_SOURCES})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_options(${name} PRIVATE ${TACHO_WARNINGS})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# tacho_library(NAME SOURCES file... PUBLIC target... PRIVATE target...)
function(tacho_library name)
  add_library(${name} STATIC)
  tacho_configure(${name} ${ARGN})
endfunction()

function(tacho_program name)
  add_executable(${name})
  tacho_configure(${name} ${ARGN})
  if(TARGET tacho_abseil_mutex)
    target_link_libraries(${name} PRIVATE tacho_abseil_mutex)
  endif()
endfunction()

# A GoogleTest program. Test code is not optimised, which halves the time to compile it.
function(tacho_test name)
  tacho_program(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE tacho_test_support GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600
                       ENVIRONMENT TACHO_SOURCE_DIR=${PROJECT_SOURCE_DIR})
endfunction()
