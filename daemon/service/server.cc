#include "daemon/service/server.h"

#include <arpa/inet.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <spdlog/spdlog.h>

#include <mutex>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "collectors/cupti/recorder.h"
#include "daemon/service/collector_service.h"
#include "daemon/service/incident_pins.h"
#include "daemon/service/profiler_service.h"
#include "daemon/service/runtime_dir.h"
#include "trace/model/host.h"
#include "trace/model/status.h"
#include "trace/model/wire.h"

namespace tacho {
namespace {

using std::filesystem::perms;

// Publishers hold their streams open for good, so waiting longer would gain nothing.
constexpr auto kDrainTime = std::chrono::seconds(1);

constexpr perms kOwnerAndGroup =
    perms::owner_read | perms::owner_write | perms::group_read | perms::group_write;
constexpr perms kEveryone = kOwnerAndGroup | perms::others_read | perms::others_write;

bool IsLoopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

absl::Status CheckAddress(const std::string& address, bool insecure) {
  if (absl::StartsWith(address, "unix:"))
    return PrepareSocketPath(std::string(absl::StripPrefix(address, "unix:")));
  const size_t colon = address.rfind(':');
  if (uint32_t port = 0; colon == std::string::npos || colon == 0 ||
                         !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", address, "' is no address; write unix:PATH or HOST:PORT"));
  }
  if (insecure || IsLoopback(address.substr(0, colon))) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(address,
                   " is beyond loopback, where anyone who can connect may read and delete traces; "
                   "add --insecure to allow that"));
}

// Starts serving, and writes the ports that were chosen into `addresses`.
absl::StatusOr<std::unique_ptr<grpc::Server>> Serve(const std::vector<grpc::Service*>& services,
                                                    std::vector<std::string>& addresses,
                                                    perms mode) {
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.SetMaxSendMessageSize(kMaxMessageBytes);
  // A second daemon on one port must fail, not share it.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // The estimate of the link's size would let a fast sender fill memory ahead of the importer.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 1 << 20);
  for (grpc::Service* service : services) builder.RegisterService(service);
  std::vector<int> ports(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    builder.AddListeningPort(addresses[i], grpc::InsecureServerCredentials(), &ports[i]);
  }
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  for (size_t i = 0; i < addresses.size(); ++i) {
    std::string& address = addresses[i];
    if (ports[i] == 0) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", address, "; it is in use, or not allowed"));
    }
    if (server == nullptr) continue;
    if (absl::StartsWith(address, "unix:")) {
      TACHO_RETURN_IF_ERROR(SetSocketMode(std::string(absl::StripPrefix(address, "unix:")), mode));
    } else {
      address = absl::StrCat(address.substr(0, address.rfind(':') + 1), ports[i]);
    }
  }
  if (server == nullptr) return absl::InternalError("gRPC did not start");
  if (grpc::HealthCheckServiceInterface* health = server->GetHealthCheckService()) {
    health->SetServingStatus(v1::Collector::service_full_name(), true);
    if (services.size() > 1) health->SetServingStatus(v1::Profiler::service_full_name(), true);
  }
  return server;
}

std::unique_ptr<DevicePollers> StartPollers(DevicePollerOptions options, Store& store,
                                            ProfilerService& profiler) {
  options.polling.host = HostName();
  options.polling.on_incident = [&store](Interval window, absl::string_view reason) {
    const absl::Status pinned = PinHostWindow(store, HostName(), window, reason);
    if (!pinned.ok()) spdlog::warn("cannot pin the recording: {}", std::string(pinned.message()));
  };
  auto pollers = std::make_unique<DevicePollers>(store, options);
  for (size_t i = 0; i < pollers->statuses().size(); ++i) {
    profiler.AddCollector([all = pollers.get(), i] {
      const PollerStatus poller = all->statuses()[i];
      v1::CollectorStatus status;
      status.set_name(poller.name);
      status.set_active(poller.active);
      status.set_detail(poller.detail);
      return status;
    });
  }
  return pollers;
}

}  // namespace

// In the order of their need for one another.
struct Server::Parts {
  std::unique_ptr<Store> store;
  std::optional<RuntimeDir> runtime_dir;
  std::unique_ptr<cupti::Recorder> recorder;
  std::unique_ptr<DevicePollers> pollers;
  std::unique_ptr<CollectorService> collector;
  std::unique_ptr<CollectorService> publish_only;
  std::unique_ptr<ProfilerService> profiler;
  std::unique_ptr<grpc::Server> api_server;
  std::unique_ptr<grpc::Server> publish_server;
  std::vector<std::string> addresses;
};

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  for (const std::string& address : options.listen)
    TACHO_RETURN_IF_ERROR(CheckAddress(address, options.insecure));
  std::unique_ptr<Server> server(new Server(std::make_unique<Parts>()));
  Parts& parts = *server->parts_;
  TACHO_ASSIGN_OR_RETURN(parts.store, Store::Open(options.store));
  parts.collector =
      std::make_unique<CollectorService>(*parts.store, CollectorService::Offer::kPublishAndImport);
  parts.profiler = std::make_unique<ProfilerService>(*parts.store, options.store);

  if (!options.runtime_dir.empty()) {
    static std::once_flag standard_services;
    std::call_once(standard_services, [] {
      grpc::EnableDefaultHealthCheckService(true);
      grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    });
    TACHO_ASSIGN_OR_RETURN(parts.runtime_dir, RuntimeDir::Claim(options.runtime_dir));
    TACHO_ASSIGN_OR_RETURN(
        parts.recorder,
        cupti::Recorder::Start({.runtime_dir = options.runtime_dir, .host = HostName()},
                               *parts.store));
    parts.profiler->SetRecorder(*parts.recorder);
    parts.publish_only =
        std::make_unique<CollectorService>(*parts.store, CollectorService::Offer::kPublishOnly);
    std::vector<std::string> publish_address = {parts.runtime_dir->Address("publish.sock")};
    TACHO_ASSIGN_OR_RETURN(parts.publish_server,
                           Serve({parts.publish_only.get()}, publish_address, kEveryone));
    parts.addresses.push_back(parts.runtime_dir->Address("api.sock"));
  }
  if (options.pollers)
    parts.pollers = StartPollers(*options.pollers, *parts.store, *parts.profiler);
  parts.addresses.insert(parts.addresses.end(), options.listen.begin(), options.listen.end());
  TACHO_ASSIGN_OR_RETURN(parts.api_server, Serve({parts.collector.get(), parts.profiler.get()},
                                                 parts.addresses, kOwnerAndGroup));
  return server;
}

Server::~Server() {
  const auto deadline = std::chrono::system_clock::now() + kDrainTime;
  for (grpc::Server* server : {parts_->api_server.get(), parts_->publish_server.get()}) {
    if (server != nullptr) server->Shutdown(deadline);
  }
}

std::shared_ptr<grpc::Channel> Server::InProcessChannel() const {
  return parts_->api_server->InProcessChannel(grpc::ChannelArguments());
}

const std::vector<std::string>& Server::addresses() const { return parts_->addresses; }

}  // namespace tacho
