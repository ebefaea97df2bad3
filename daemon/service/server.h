// The daemon less its command line. `tacho` runs one too, to read files with no daemon.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "collectors/device_pollers.h"
#include "daemon/store/store.h"

namespace grpc {
class Channel;
}

namespace tacho {

struct ServerOptions {
  StoreOptions store;
  // Holds the sockets, and is made if it is missing. Empty: no sockets.
  std::filesystem::path runtime_dir;
  // More addresses for the whole API: unix:PATH or HOST:PORT.
  std::vector<std::string> listen;
  // Allow TCP beyond loopback, where anyone who can connect may read and delete.
  bool insecure = false;
  // Absent: the host's devices are not polled. The server sets the host and the callback.
  std::optional<DevicePollerOptions> pollers;
};

// Serves from Start until it is destroyed, which gives calls a moment to end and then cancels them.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  ~Server();

  // Reaches the whole API with no socket.
  [[nodiscard]] std::shared_ptr<grpc::Channel> InProcessChannel() const;

  // Where the whole API is served, with the port that was chosen for a port of 0.
  [[nodiscard]] const std::vector<std::string>& addresses() const;

 private:
  struct Parts;

  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace tacho
