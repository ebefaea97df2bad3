file(GLOB commands CONFIGURE_DEPENDS commands/*.cc)
tacho_program(tacho
  SOURCES cleanup.cc inputs.cc main.cc output_file.cc progress.cc session.cc table.cc target.cc
          terminal.cc trace_file.cc verdict_text.cc benchmark_text.cc xla_text.cc spyre_text.cc ${commands}
  PRIVATE tacho_client tacho_service tacho_export CLI11::CLI11 simdjson::simdjson spdlog::spdlog)
target_sources(tacho PRIVATE child_process.cc process_check.cc recorder_setup.cc)
target_sources(tacho PRIVATE pytorch_capture.cc pytorch_setup.cc)
target_link_libraries(tacho PRIVATE tacho_recorder)
add_subdirectory(report)
target_sources(tacho PRIVATE summary_text.cc report/report_page.cc)
target_link_libraries(tacho PRIVATE tacho_analyze tacho_cluster tacho_report_template)
set_target_properties(tacho PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
