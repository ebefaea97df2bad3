# Loading gRPC, Protocol Buffers and abseil's fifty libraries is most of a short command's time, so
# `tacho` takes them, and a few more, from their archives where it can. OpenSSL stays shared, and in
# the Debian package all do, so that they get the distribution's fixes.
option(TACHO_STATIC_RPC "Link gRPC, Protocol Buffers and abseil into the tacho command" ON)

# The archives come first. mold takes each symbol from the first library that defines it, wherever
# it is used, and --as-needed then drops the shared twins.
function(tacho_link_rpc_statically target)
  if(NOT TACHO_STATIC_RPC OR NOT TACHO_HAVE_MOLD OR TACHO_SANITIZE)
    return()
  endif()
  cmake_path(GET Protobuf_LIBRARY PARENT_PATH folder)
  set(optional absl_* cares sqlite3 xxhash z zstd)
  list(TRANSFORM optional REPLACE "^.+$" "${folder}/lib\\0.a")
  file(GLOB archives ${optional})
  foreach(name absl_base address_sorting gpr grpc grpc++ grpc++_reflection protobuf re2 upb)
    if(NOT EXISTS ${folder}/lib${name}.a)
      return()
    endif()
    list(PREPEND archives ${folder}/lib${name}.a)
  endforeach()
  target_link_options(${target} PRIVATE ${archives} LINKER:--gc-sections)
  target_link_libraries(${target} PRIVATE OpenSSL::SSL ZLIB::ZLIB)
  pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares)
  target_link_libraries(${target} PRIVATE PkgConfig::cares)
endfunction()
