// The store's speed and size. Each case times its floor, or its smaller twin, in the same run and
// reports the ratio. The files go under TMPDIR, so point that at the disk to be measured.
#include <benchmark/benchmark.h>

#include <chrono>
#include <cmath>
#include <random>
#include <stdexcept>
#include <thread>

#include "absl/strings/str_cat.h"
#include "daemon/store/file_system.h"
#include "daemon/store/store.h"
#include "tests/support/files.h"

namespace tacho {
namespace {

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

template <typename Work>
double SecondsFor(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// A training loop: steps of 1,500 kernels of 150 kinds on two streams, about 30,000 a second, timed
// to the nanosecond with 2% of jitter.
Batch TrainingKernels(size_t count) {
  std::mt19937_64 random(1);
  Batch batch;
  std::vector<std::pair<const Shape*, double>> kinds;
  for (uint64_t i = 0; i < 150; ++i) {
    const Launch launch = {.api = Api::kCuda,
                           .global = {.dimensions = 3, .size = {1 + random() % 4096, 1, 1}},
                           .local = {.dimensions = 3, .size = {128, 1, 1}}};
    const std::string name = absl::StrCat(
        "void at::native::vectorized_elementwise_kernel<4, at::native::Functor", random() % 1000,
        "<c10::BFloat16>, std::array<char*, 3ul> >(int, at::native::Functor", i, ")");
    kinds.emplace_back(
        batch.Intern(
            Shape{.kind = Kind::kKernel, .name = name, .category = "kernel", .launch = &launch}),
        std::lognormal_distribution(std::log(15e3), 1.2)(random));
  }
  std::vector<size_t> step(1500);
  for (size_t& kind : step) kind = random() % kinds.size();
  const std::array tracks = {batch.Intern(Track{.pid = "0", .tid = "7", .device = 0, .stream = 7}),
                             batch.Intern(Track{.pid = "0", .tid = "9", .device = 0, .stream = 9})};
  std::normal_distribution jitter(1.0, 0.02);
  std::exponential_distribution delay(1 / 400.0);
  TraceTime now = TimeAt(0);
  for (size_t i = 0; i < count; ++i) {
    const size_t kind = step[i % step.size()];
    const Nanos duration(std::llround(kinds[kind].second * jitter(random)));
    now += Nanos(1000 + std::llround(delay(random)));
    batch.Add({.start = now,
               .duration = duration,
               .id = 3 * i + 1,
               .shape = kinds[kind].first,
               .track = tracks[kind % 10 == 0 ? 1 : 0]});
    now += duration;
  }
  return batch;
}

// Gives the kernels again and again, ever later, in batches that carry only the shapes they use.
class KernelFeed {
 public:
  KernelFeed(size_t batch_events, size_t batches) {
    const Batch all = TrainingKernels(batch_events * batches);
    lap_ = all.events().back().end() - TimeAt(0);
    lap_ids_ = all.events().back().id + 2;
    for (size_t i = 0; i < batches; ++i) {
      EventCopier copier(batches_.emplace_back());
      for (const Event& event : all.events().subspan(i * batch_events, batch_events))
        copier.Copy(event);
    }
  }

  const Batch& Next() {
    Batch& batch = batches_[given_ % batches_.size()];
    if (given_++ < batches_.size()) return batch;
    for (Event& event : batch.mutable_events()) {
      event.start += lap_;
      event.id += lap_ids_;
    }
    return batch;
  }

 private:
  std::vector<Batch> batches_;
  Nanos lap_{0};
  uint64_t lap_ids_ = 0;
  size_t given_ = 0;
};

std::unique_ptr<SourceWriter> OpenWriter(Store& store) {
  v1::Source source;
  source.set_job("job");
  return Must(store.Open(source, ""));
}

void Publish(SourceWriter& writer, KernelFeed& feed, size_t batches, size_t batches_per_sync) {
  for (size_t number = 1; number <= batches; ++number) {
    Must(writer.Append(number, feed.Next(), {}));
    if (number % batches_per_sync == 0 || number == batches) Must(writer.Sync());
  }
}

template <typename Work>
void OnThreads(size_t count, Work work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (size_t i = 0; i < count; ++i) threads.emplace_back(work, i);
}

// Every batch is synced before the next, and sealing is included. The floor writes and syncs each
// batch as plain columns, 32 bytes an event, to a file for each writer.
void AppendRate(benchmark::State& state) {
  const size_t writers = state.range(0);
  const size_t batch_events = state.range(1);
  const size_t batches = (size_t{8} << 20) / writers / batch_events;
  for ([[maybe_unused]] const auto round : state) {
    const test::TempDir dir;
    const auto store = Must(Store::Open({.directory = dir.path() / "store"}));
    std::vector<KernelFeed> feeds;
    std::vector<std::unique_ptr<SourceWriter>> sources;
    for (size_t i = 0; i < writers; ++i) {
      feeds.emplace_back(batch_events, 16);
      sources.push_back(OpenWriter(*store));
    }
    const double seconds = SecondsFor([&] {
      OnThreads(writers, [&](size_t i) { Publish(*sources[i], feeds[i], batches, 1); });
      Must(store->Maintain());
    });
    const std::string columns(32 * batch_events, 'x');
    const auto write_plainly = [&](size_t i) {
      const auto file =
          Must(NewPosixFileSystem()->Open(dir.path() / absl::StrCat(i), FileSystem::Mode::kWrite));
      for (size_t batch = 0; batch < batches; ++batch) {
        Must(file->Write(batch * columns.size(), columns));
        Must(file->Sync());
      }
    };
    const double floor = SecondsFor([&] { OnThreads(writers, write_plainly); });
    state.SetIterationTime(seconds);
    state.counters["events_per_s"] =
        static_cast<double>(writers * batches * batch_events) / seconds;
    state.counters["time_over_floor"] = seconds / floor;
  }
}

// Of the whole folder, with no event repeated.
void BytesPerKernel(benchmark::State& state) {
  constexpr size_t kEvents = 1 << 20;
  const size_t batches = kEvents / state.range(0);
  for ([[maybe_unused]] const auto round : state) {
    const test::TempDir dir;
    const auto store = Must(Store::Open({.directory = dir.path()}));
    KernelFeed feed(state.range(0), batches);
    Publish(*OpenWriter(*store), feed, batches, batches);
    Must(store->Maintain());
    state.counters["bytes_per_event"] = static_cast<double>(store->bytes_on_disk()) / kEvents;
  }
}

// The mean time to open a snapshot and read a random second.
double SecondsPerWindow(size_t stored_events, benchmark::State& state) {
  constexpr size_t kBatchEvents = 16384;
  constexpr int kWindows = 100;
  const test::TempDir dir;
  const auto store = Must(Store::Open({.directory = dir.path()}));
  KernelFeed feed(kBatchEvents, 16);
  Publish(*OpenWriter(*store), feed, stored_events / kBatchEvents, 64);
  Must(store->Maintain());
  const Nanos length = std::chrono::seconds(1);
  const int64_t last = Must(store->OpenSnapshot({"job"}))->sources()[0].stats().last_end_ns();
  std::mt19937_64 random(1);
  size_t events = 0;
  const auto count = [&](Events some) {
    events += some.size();
    return absl::OkStatus();
  };
  const double seconds = SecondsFor([&] {
    for (int i = 0; i < kWindows; ++i) {
      const TraceTime start = TimeAt(static_cast<int64_t>(random() % (last - length.count())));
      Must(Must(store->OpenSnapshot({"job"}))->Scan({.window = {start, start + length}}, count));
    }
  });
  state.counters["events_in_window"] = static_cast<double>(events) / kWindows;
  return seconds / kWindows;
}

void OneSecondOf100Million(benchmark::State& state) {
  for ([[maybe_unused]] const auto round : state) {
    const double small = SecondsPerWindow(1'000'000, state);
    const double large = SecondsPerWindow(100'000'000, state);
    state.SetIterationTime(large);
    state.counters["time_over_1_million"] = large / small;
  }
}

BENCHMARK(AppendRate)
    ->ArgNames({"writers", "batch"})
    ->Args({1, 16384})
    ->Args({4, 16384})
    ->Args({64, 512})
    ->UseManualTime()
    ->MeasureProcessCPUTime()
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);
BENCHMARK(BytesPerKernel)
    ->ArgName("batch")
    ->Arg(64)
    ->Arg(512)
    ->Arg(16384)
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);
BENCHMARK(OneSecondOf100Million)->UseManualTime()->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tacho

BENCHMARK_MAIN();
