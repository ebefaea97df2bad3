// The two functions that libtacho_cupti.so exports.

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "collectors/cupti/inject/agent.h"
#include "collectors/cupti/inject/cupti_api.h"
#include "collectors/cupti/inject/system.h"

namespace {

std::atomic<bool> injected = false;
tacho::inject::Agent* process_agent = nullptr;

}  // namespace

// The CUDA driver calls this as it starts, if CUDA_INJECTION64_PATH names this library. It always
// reports success: the program must run whether or not it can be recorded.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  using tacho::inject::Agent;
  const tacho::inject::ErrnoKeeper errno_keeper;
  if (injected.exchange(true)) return 1;
  void* memory = malloc(sizeof(Agent));
  if (memory == nullptr) return 1;
  process_agent = new (memory) Agent;
  pthread_atfork(nullptr, nullptr, [] { process_agent->OnForkInChild(); });
  // After CUPTI has started, so that this handler runs before CUPTI's own.
  if (process_agent->Start()) atexit([] { process_agent->OnExit(); });
  return 1;
}

// NVTX calls this at its first use, if NVTX_INJECTION64_PATH names this library. Passing it on
// spares the user from naming the very CUPTI that the program will load.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(void* get_export_table) {
  const tacho::inject::ErrnoKeeper errno_keeper;
  void* cupti = tacho::inject::OpenCupti();
  if (cupti == nullptr) return 0;
  auto* initialize = reinterpret_cast<int (*)(void*)>(dlsym(cupti, "InitializeInjectionNvtx2"));
  return initialize == nullptr ? 0 : initialize(get_export_table);
}
