tacho_library(tacho_merge
  SOURCES alignment.cc collective_match.cc collective_run.cc devices.cc launch_join.cc ranks.cc
          read_pass.cc spill_file.cc timeline.cc timeline_source.cc xla_dumps.cc xla_operations.cc
          arg_reader.cc derived_events.cc ideal_table.cc ideal_times.cc name_filter.cc
          spyre/cycle_clock.cc spyre/kernel_names.cc spyre/power_meter.cc spyre/pytorch_pairing.cc
          spyre/synced_transfers.cc
  PUBLIC tacho_model tacho_requests Threads::Threads
  PRIVATE simdjson::simdjson PkgConfig::re2)
