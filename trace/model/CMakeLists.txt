tacho_library(tacho_model
  SOURCES args.cc batch.cc event.cc host.cc json_text.cc source.cc source_stats.cc text.cc
          time.cc utf8.cc wire.cc benchmark.cc records.cc
  PUBLIC tacho_messages absl::flat_hash_map absl::flat_hash_set absl::statusor absl::str_format
         absl::synchronization absl::time
  PRIVATE simdjson::simdjson PkgConfig::xxhash)
