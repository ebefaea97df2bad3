tacho_library(tacho_export
  SOURCES chrome_event.cc chrome_export.cc gzip_writer.cc lanes.cc manifest.cc message_json.cc
          track_census.cc track_layout.cc typed_args.cc benchmark_summary.cc message_csv.cc
          perfetto_args.cc perfetto_event.cc perfetto_export.cc perfetto_packets.cc
          perfetto_tracks.cc
  PUBLIC tacho_verify
  PRIVATE PkgConfig::isal ZLIB::ZLIB)
target_include_directories(tacho_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
# One translation unit: a second would read all the headers again.
set_target_properties(tacho_export PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
