tacho_library(tacho_clickhouse
  SOURCES connection.cc event_rows.cc history.cc insert.cc shipper.cc shipment.cc source_rows.cc
  PUBLIC tacho_service
  PRIVATE tacho_client tacho_export tacho_merge CURL::libcurl spdlog::spdlog)
