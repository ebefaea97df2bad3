tacho_library(tacho_analyze
  SOURCES kernel_table.cc rank_totals.cc summarize.cc
  PUBLIC tacho_verify)
