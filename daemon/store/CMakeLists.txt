tacho_library(tacho_store
  SOURCES block.cc bounded_merge.cc chunk.cc chunk_encoder.cc chunk_file.cc chunk_merge.cc
          chunk_packer.cc chunk_reader.cc chunk_tables.cc database.cc file_system.cc sqlite_vfs.cc
          catalog.cc check_store.cc contents.cc folder.cc housekeeper.cc import_transaction.cc
          live_sources.cc log_format.cc log_writer.cc recovery.cc retention.cc seal.cc
          shipping_queue.cc source_id.cc store.cc store_snapshot.cc
  PUBLIC tacho_model
  PRIVATE PkgConfig::xxhash PkgConfig::zstd SQLite::SQLite3 spdlog::spdlog Threads::Threads)
set_target_properties(tacho_store PROPERTIES UNITY_BUILD_BATCH_SIZE 15)
