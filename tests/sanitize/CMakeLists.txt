add_library(tacho_abseil_mutex OBJECT abseil_mutex.cc)
target_compile_options(tacho_abseil_mutex PRIVATE ${TACHO_WARNINGS})
target_link_libraries(tacho_abseil_mutex PUBLIC absl::synchronization ${CMAKE_DL_LIBS})
