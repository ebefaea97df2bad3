add_subdirectory(support)
add_subdirectory(trace/model)
add_subdirectory(trace/import)
add_subdirectory(collectors/poller)
