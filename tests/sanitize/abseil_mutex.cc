// Tells ThreadSanitizer what absl::Mutex orders. The distribution's abseil is not instrumented, so
// without this all that a mutex guards would look raced on. Linked into a program, these take the
// place of the library's functions, for gRPC too, and call them.
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);

namespace {

// The library's function of the same name as the caller.
[[gnu::noinline]] void* Original() {
  Dl_info caller = {};
  dladdr(__builtin_return_address(0), &caller);
  return dlsym(RTLD_NEXT, caller.dli_sname);
}

// Inside the library, any thread may evaluate a waiter's condition, under a lock that is not seen.
template <typename Result, typename... Parameters>
Result Call(void* original, Parameters... arguments) {
  struct Unwatched {
    Unwatched() { AnnotateIgnoreReadsBegin(__FILE__, __LINE__); }
    ~Unwatched() { AnnotateIgnoreReadsEnd(__FILE__, __LINE__); }
  } const unwatched;
  return reinterpret_cast<Result (*)(Parameters...)>(original)(arguments...);
}

// Outlives a call that returns with `mutex` held.
struct Acquires {
  ~Acquires() { __tsan_acquire(mutex); }
  absl::Mutex* mutex;
};

// Outlives a call that lets `mutex` go while it waits.
struct Yields : Acquires {
  explicit Yields(absl::Mutex* held) : Acquires{held} { __tsan_release(mutex); }
};

}  // namespace

void absl::Mutex::Lock() {
  static void* const original = Original();
  const Acquires acquires{this};
  Call<void>(original, this);
}

bool absl::Mutex::TryLock() {
  static void* const original = Original();
  const bool locked = Call<bool>(original, this);
  if (locked) __tsan_acquire(this);
  return locked;
}

void absl::Mutex::LockWhen(const Condition& condition) {
  static void* const original = Original();
  const Acquires acquires{this};
  Call<void>(original, this, &condition);
}

void absl::Mutex::Unlock() {
  static void* const original = Original();
  __tsan_release(this);
  Call<void>(original, this);
}

void absl::Mutex::Await(const Condition& condition) {
  static void* const original = Original();
  const Yields yields(this);
  Call<void>(original, this, &condition);
}

bool absl::Mutex::AwaitWithDeadline(const Condition& condition, Time deadline) {
  static void* const original = Original();
  const Yields yields(this);
  return Call<bool>(original, this, &condition, deadline);
}

bool absl::Mutex::AwaitWithTimeout(const Condition& condition, Duration timeout) {
  static void* const original = Original();
  const Yields yields(this);
  return Call<bool>(original, this, &condition, timeout);
}

void absl::CondVar::Wait(Mutex* mutex) {
  static void* const original = Original();
  const Yields yields(mutex);
  Call<void>(original, this, mutex);
}

bool absl::CondVar::WaitWithDeadline(Mutex* mutex, Time deadline) {
  static void* const original = Original();
  const Yields yields(mutex);
  return Call<bool>(original, this, mutex, deadline);
}

bool absl::CondVar::WaitWithTimeout(Mutex* mutex, Duration timeout) {
  static void* const original = Original();
  const Yields yields(mutex);
  return Call<bool>(original, this, mutex, timeout);
}

// HasBeenNotified is inline, so its load is seen.
void absl::Notification::Notify() {
  static void* const original = Original();
  __tsan_release(&notified_yet_);
  Call<void>(original, this);
}

bool absl::Notification::WaitForNotificationWithTimeout(Duration timeout) const {
  static void* const original = Original();
  return Call<bool>(original, this, timeout) && HasBeenNotified();
}
