// tachod's settings, from its flags and its config file.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/service/server.h"

namespace tacho {

struct DaemonConfig {
  ServerOptions server;
  std::string log_level = "info";
  // Read the settings and exit.
  bool check_config = false;
  // What --help or --version asked for: print it and exit.
  std::optional<std::string> text_to_print;
};

// Each flag is also a key of the TOML file that --config names, and overrides it.
absl::StatusOr<DaemonConfig> ParseDaemonConfig(int argc, const char* const* argv);

}  // namespace tacho
