#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <iostream>

#include "absl/strings/str_join.h"
#include "daemon/config.h"
#include "daemon/service/process_setup.h"

namespace {

constexpr int kExitCannotStart = 2;

int Refuse(const absl::Status& status) {
  std::cerr << "tachod: " << status.message() << "\n";
  return kExitCannotStart;
}

}  // namespace

int main(int argc, char** argv) {
  const absl::StatusOr<tacho::DaemonConfig> config = tacho::ParseDaemonConfig(argc, argv);
  if (!config.ok()) return Refuse(config.status());
  if (config->text_to_print || config->check_config) {
    std::cout << config->text_to_print.value_or("The settings are valid.\n");
    return 0;
  }
  spdlog::set_default_logger(spdlog::stderr_color_mt("tachod"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  spdlog::set_level(spdlog::level::from_str(config->log_level));

  tacho::TuneProcess();
  // Before any thread starts, so that every thread inherits the mask.
  const sigset_t stop_signals = tacho::BlockSignals({SIGINT, SIGTERM});
  const auto server = tacho::Server::Start(config->server);
  if (!server.ok()) return Refuse(server.status());
  spdlog::info("tachod {} is serving on {}", TACHO_VERSION,
               absl::StrJoin((*server)->addresses(), ", "));

  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping");
  return 0;
}
