tacho_library(tacho_merge
  SOURCES alignment.cc collective_match.cc collective_run.cc devices.cc launch_join.cc ranks.cc
          read_pass.cc spill_file.cc timeline.cc timeline_source.cc xla_dumps.cc xla_operations.cc
  PUBLIC tacho_model tacho_requests Threads::Threads
  PRIVATE simdjson::simdjson)
