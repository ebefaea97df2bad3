tacho_library(tacho_analyze
  SOURCES benchmarks.cc kernel_table.cc operator_kernels.cc rank_totals.cc summarize.cc
  PUBLIC tacho_verify)
