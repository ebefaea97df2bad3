tacho_library(tacho_export
  SOURCES chrome_event.cc chrome_export.cc gzip_writer.cc lanes.cc manifest.cc message_json.cc
          track_census.cc track_layout.cc typed_args.cc benchmark_summary.cc
  PUBLIC tacho_verify
  PRIVATE PkgConfig::isal)
