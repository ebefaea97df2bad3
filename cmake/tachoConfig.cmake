# find_package(tacho) gives the target tacho::client, whose header is <tacho/client.h>.

include(CMakeFindDependencyMacro)
find_dependency(absl CONFIG)
find_dependency(Protobuf MODULE)
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/tachoTargets.cmake)
