#include "collectors/cupti/inject/link.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>

namespace tacho::inject {
namespace {

// The daemon reads job and rank from these (identity.cc). No other variable leaves the process.
constexpr auto kForwardedSettings = std::to_array({
    "TACHO_JOB",
    "RANK",
    "WORLD_SIZE",
    "TORCHELASTIC_RUN_ID",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_PROCID",
    "SLURM_NTASKS",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_MCA_ess_base_jobid",
    "PMIX_NAMESPACE",
    "KUBERNETES_SERVICE_HOST",
    "JOB_COMPLETION_INDEX",
    "HOSTNAME",
    "POD_NAME",
    "POD_NAMESPACE",
});

uint64_t ReadStartTicks() {
  std::array<char, 1024> buffer;
  std::string_view stat = ReadStart(AT_FDCWD, "/proc/self/stat", buffer);
  // The program's name, in brackets, may hold spaces. The start time is the 20th field after it.
  stat.remove_prefix(stat.rfind(')') + 1);
  const int64_t ticks = NumberField(stat, 19);
  return ticks < 0 ? 0 : ticks;
}

}  // namespace

bool Link::Prepare() {
  const char* folder = Setting("TACHO_RUNTIME_DIR");
  address_.sun_family = AF_UNIX;
  const size_t length = snprintf(address_.sun_path, sizeof address_.sun_path, "%s/%s",
                                 folder ? folder : ring::kDefaultRuntimeDir, ring::kSocketName);
  if (length >= sizeof address_.sun_path) return false;

  for (auto* bytes : {&hello_.id, &hello_.secret}) {
    if (getrandom(bytes->data(), bytes->size(), GRND_NONBLOCK) < 0) return false;
  }
  hello_.pid = getpid();
  hello_.parent_pid = getppid();
  hello_.start_ticks = ReadStartTicks();
  struct stat status = {};
  if (stat("/proc/self/ns/pid", &status) == 0) hello_.pid_namespace = status.st_ino;

  AddSetting(ring::kProgramKey, program_invocation_short_name);
  for (const char* key : kForwardedSettings) {
    if (const char* value = Setting(key)) AddSetting(key, value);
  }
  return true;
}

void Link::AddSetting(const char* key, const char* value) {
  constexpr int kMaxValueBytes = 512;
  static_assert((kForwardedSettings.size() + 1) * (kMaxValueBytes + 64) < sizeof settings_);
  settings_bytes_ += 1 + snprintf(&settings_[settings_bytes_], settings_.size() - settings_bytes_,
                                  "%s=%.*s", key, kMaxValueBytes, value);
}

bool Link::Maintain(const Descriptor& memory) {
  const std::lock_guard lock(mutex_);
  if (SendWake()) return false;
  if (Connect(memory.get())) return true;
  socket_.Close();
  return false;
}

void Link::Notify() {
  // Whoever holds the lock is waking the daemon.
  if (!mutex_.try_lock()) return;
  SendWake();
  mutex_.unlock();
}

bool Link::SendWake() {
  const int fd = socket_.get();
  // A full socket means a daemon that is slow or paused, and has wakes enough.
  return fd >= 0 && (send(fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 || errno == EAGAIN);
}

bool Link::Connect(int memory) {
  if (memory < 0) return false;
  if (!socket_.Adopt(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))) {
    return false;
  }
  const int fd = socket_.get();
  if (connect(fd, reinterpret_cast<const sockaddr*>(&address_), sizeof address_) != 0) return false;

  std::array<iovec, 2> parts = {{{.iov_base = &hello_, .iov_len = sizeof hello_},
                                 {.iov_base = settings_.data(), .iov_len = settings_bytes_}}};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof memory)> control = {};
  const msghdr message = {.msg_iov = parts.data(),
                          .msg_iovlen = parts.size(),
                          .msg_control = control.data(),
                          .msg_controllen = control.size()};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof memory);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(rights), &memory, sizeof memory);
  return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

}  // namespace tacho::inject
