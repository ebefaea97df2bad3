tacho_library(tacho_import
  SOURCES block_parser.cc blocks.cc describe.cc event_parser.cc flaws.cc form.cc header.cc
          importer.cc input.cc inventory.cc json_view.cc manifest.cc mend.cc numbers.cc outbox.cc
          pairing.cc pipeline.cc quotes.cc rewrite.cc sequencer.cc skeleton_tree.cc
          dialects/cuda.cc
          dialects/dialect.cc dialects/flex.cc dialects/generic.cc dialects/kineto.cc
          dialects/mtia.cc dialects/native.cc dialects/rocm.cc dialects/spyre.cc dialects/xla.cc
          dialects/xpu.cc
          benchmark_results.cc companion.cc hlo_module.cc hlo_syntax.cc legacy_keys.cc
          compiler_output.cc ideal_cycles.cc
  PUBLIC tacho_model absl::function_ref
  PRIVATE absl::cord simdjson::simdjson PkgConfig::isal PkgConfig::xxhash PkgConfig::zstd
          Threads::Threads)
# One unit, so that the small functions on an event's path are inlined across files.
set_target_properties(tacho_import PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
