# A project that knows tacho only as an installed CMake package.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

find_package(tacho 0.1 REQUIRED)

add_executable(consumer consumer.cc)
target_link_libraries(consumer PRIVATE tacho::client)
