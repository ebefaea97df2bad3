tacho_library(tacho_analyze
  SOURCES benchmarks.cc kernel_table.cc operator_kernels.cc rank_totals.cc summarize.cc
          collective_spans.cc device_counters.cc utilisation.cc
  PUBLIC tacho_verify)
