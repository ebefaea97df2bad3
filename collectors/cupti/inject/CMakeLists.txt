# libtacho_cupti.so runs inside other people's programs, on hosts and images that we do not choose:
# it needs only glibc, and shares only ../ring.h with the rest of the tree.

function(tacho_injected name)
  target_compile_options(${name} PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics
                         -fno-strict-aliasing -U_GLIBCXX_ASSERTIONS)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endfunction()

# These need no CUPTI, so tests and benchmarks can fill a real ring anywhere.
tacho_library(tacho_ring_writer SOURCES buffer_pool.cc link.cc ring_writer.cc system.cc usage.cc)
tacho_injected(tacho_ring_writer)

if(NOT TACHO_HAVE_CUPTI)
  return()
endif()

add_library(tacho_cupti MODULE)
tacho_configure(tacho_cupti
  SOURCES activity_selection.cc agent.cc cupti_api.cc entry.cc open_ranges.cc receiver.cc tracer.cc
          translator.cc
  PRIVATE tacho_ring_writer Nvidia::cupti_headers Threads::Threads ${CMAKE_DL_LIBS})
tacho_injected(tacho_cupti)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
set_target_properties(tacho_cupti PROPERTIES LINKER_LANGUAGE C
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# It stays loaded, since it has a thread and CUPTI holds its callbacks.
target_link_options(tacho_cupti PRIVATE LINKER:--no-undefined LINKER:-z,nodelete LINKER:-z,now
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
