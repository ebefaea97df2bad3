add_subdirectory(support)
add_subdirectory(trace/model)
