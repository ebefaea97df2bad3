add_subdirectory(store)
