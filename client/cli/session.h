#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/cleanup.h"
#include "client/client.h"
#include "daemon/service/server.h"

namespace tacho::cli {

struct SessionOptions {
  std::string server;
  ClientOptions access;
  bool json = false;
  // The whole command line.
  std::vector<std::string> arguments;
};

// What one run of `tacho` talks to, and how it prints.
class Session {
 public:
  explicit Session(SessionOptions options) : options_(std::move(options)) {}

  // --server, else TACHO_SERVER, else the socket in the runtime folder.
  [[nodiscard]] std::string address() const;

  // What to do, if address() is a socket that this user may not open.
  [[nodiscard]] std::optional<std::string> WhyForbidden() const;

  // Call it once, before daemon(). It fails on wrong options, not on a daemon that is absent.
  absl::Status PrepareClient();

  // The daemon at address().
  [[nodiscard]] const Client& daemon() const { return *daemon_; }

  // The same services in this process, on a store that goes with the session. Call it at most once.
  // To record, they also get sockets, in embedded_runtime_dir().
  enum class Embed : uint8_t { kFiles, kRecording };
  absl::StatusOr<const Client*> StartEmbedded(Embed purpose = Embed::kFiles);
  [[nodiscard]] std::filesystem::path embedded_runtime_dir() const {
    return std::filesystem::absolute(embedded_dir_->path() / "run");
  }

  [[nodiscard]] const std::vector<std::string>& arguments() const { return options_.arguments; }

  [[nodiscard]] bool json() const { return options_.json; }

  // Prints `message` with --json, and otherwise calls `print_text`.
  void Print(const google::protobuf::Message& message,
             const std::function<void()>& print_text) const;

 private:
  SessionOptions options_;
  std::unique_ptr<Client> daemon_;
  std::optional<TemporaryPath> embedded_dir_;
  std::unique_ptr<Server> embedded_server_;
  std::optional<Client> embedded_;
};

}  // namespace tacho::cli
