cmake_minimum_required(VERSION 3.25)
project(tacho VERSION 0.1.0 DESCRIPTION "A flight recorder for accelerators" LANGUAGES C CXX)

option(TACHO_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(TACHO_WERROR "Treat compiler warnings as errors" OFF)
option(TACHO_FUZZ "Build the fuzzers; tests/fuzz/run sets this" OFF)
set(TACHO_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Nvidia.cmake)
include(cmake/Targets.cmake)

add_subdirectory(proto)
add_subdirectory(trace)
add_subdirectory(collectors)
add_subdirectory(daemon)
add_subdirectory(client)

include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(TACHO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TACHO_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
