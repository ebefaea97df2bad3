// Writes one rank of a made-up training job to standard output, laid out as Kineto does it: all
// operators first, then the launches and kernels, so that the file is not in order of time.
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace {

constexpr int kOperatorsPerStep = 1500;
constexpr int kOperatorsPerCollective = 250;
constexpr int kDistinctOperators = 180;
constexpr double kBytesPerOperator = 1720;

struct Options {
  double megabytes = 100;
  int rank = 0;
  int world_size = 1;
  bool unique_strings = false;
};

// One operator, its launch and its kernel. Times are nanoseconds.
struct Work {
  uint64_t number = 0;
  uint64_t type = 0;
  int64_t start = 0;
  int64_t duration = 0;
  int64_t kernel_start = 0;
  int64_t kernel_duration = 0;

  [[nodiscard]] bool is_collective() const {
    return number % kOperatorsPerCollective == kOperatorsPerCollective - 1;
  }
};

// The same series each time, and on every rank.
class Schedule {
 public:
  Work Next() {
    Work work{.number = count_++};
    work.type = work.number % kOperatorsPerStep * 7 % kDistinctOperators;
    work.start = host_ + Jitter(3000);
    work.duration = 22'000 + Jitter(9000);
    work.kernel_start = std::max(device_, work.start + 12'000) + 1000 + Jitter(500);
    work.kernel_duration = 2000 + static_cast<int64_t>(work.type * 97 % 200) * 200 + Jitter(900);
    host_ = work.start + work.duration;
    device_ = work.kernel_start + work.kernel_duration;
    return work;
  }

 private:
  int64_t Jitter(uint64_t range) { return static_cast<int64_t>(random_() % range); }

  std::mt19937_64 random_{1};
  uint64_t count_ = 0;
  int64_t host_ = 4'458'676'000'000'000;
  int64_t device_ = 0;
};

std::string Micros(int64_t ns) { return absl::StrFormat("%d.%03d", ns / 1000, ns % 1000); }

class Generator {
 public:
  explicit Generator(const Options& options) : options_(options) {}

  void Run() {
    absl::PrintF(R"({
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "NVIDIA H100 80GB HBM3", "totalGlobalMem": 85029158912, "computeMajor": 9, "computeMinor": 0}],
  "distributedInfo": {"backend": "nccl", "rank": %d, "world_size": %d},
  "traceEvents": [
  {"name": "process_name", "ph": "M", "pid": 4120, "tid": 0, "args": {"name": "python"}})",
                 options_.rank, options_.world_size);
    const auto operators = static_cast<uint64_t>(options_.megabytes * 1e6 / kBytesPerOperator);
    for (const auto write : {&Generator::WriteOperator, &Generator::WriteLaunch}) {
      Schedule schedule;
      for (uint64_t i = 0; i < operators; ++i) (this->*write)(schedule.Next());
    }
    absl::PrintF("\n  ],\n  \"baseTimeNanoseconds\": 1711964646000000000\n}\n");
  }

 private:
  void Slice(const char* category, absl::string_view name, const char* track, int64_t start,
             int64_t duration, absl::string_view args) {
    const std::string unique = options_.unique_strings ? absl::StrFormat(" %016x", unique_()) : "";
    Write(absl::StrCat(",\n  {\n    \"ph\": \"X\", \"cat\": \"", category, "\", \"name\": \"", name,
                       unique, "\", ", track, ",\n    \"ts\": ", Micros(start), ", \"dur\": ",
                       Micros(duration), ",\n    \"args\": {\n      ", args, "\n    }\n  }"));
  }

  static void Flow(const char* phase, uint64_t id, const char* track, int64_t time) {
    Write(absl::StrCat(",\n  {\n    \"ph\": ", phase, ", \"id\": ", id, ", ", track, ", \"ts\": ",
                       Micros(time), ",\n    \"cat\": \"ac2g\", \"name\": \"ac2g\"\n  }"));
  }

  static void Write(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

  void WriteOperator(const Work& work) {
    if (work.number % kOperatorsPerStep == 0) step_start_ = work.start;
    if (work.number % kOperatorsPerStep == kOperatorsPerStep - 1) {
      Slice("user_annotation", absl::StrCat("ProfilerStep#", work.number / kOperatorsPerStep),
            kThread, step_start_, work.start + work.duration - step_start_, R"("External id": 0)");
    }
    for (const int64_t depth : {0, 1}) {
      const uint64_t id = 2 * work.number + depth + 1;
      Slice("cpu_op", absl::StrCat(depth == 0 ? "aten::layer_op_" : "aten::_inner_op_", work.type),
            kThread, work.start + 2000 * depth, work.duration - 3000 * depth,
            absl::StrCat(R"("External id": )", id,
                         R"(, "Record function id": 0, "Sequence number": )", work.number,
                         R"(, "Input type": ["float", "float"], "Input Dims": [[32, )",
                         64 << (work.type % 6), R"(], [512]], "Ev Idx": )", id));
    }
  }

  void WriteLaunch(const Work& work) {
    const uint64_t id = 5 * work.number + 11;
    const int64_t launched = work.start + 8000;
    const std::string name =
        work.is_collective()
            ? "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
            : absl::StrCat(
                  "void at::native::vectorized_elementwise_kernel<4, at::native::Functor",
                  work.type,
                  "<float>, at::detail::Array<char*, 3> >(int, at::detail::Array<char*, 3>)");
    Slice(
        "kernel", name, kStream, work.kernel_start, work.kernel_duration,
        absl::StrCat(
            R"("External id": )", 2 * work.number + 2,
            R"(, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": )", id,
            R"(, "registers per thread": )", 16 + work.type % 80,
            R"(, "shared memory": 0, "blocks per SM": 4.740741, "grid": [)", 32 + work.type,
            R"(, 1, 1], "block": [128, 1, 1])",
            work.is_collective()
                ? R"(, "Collective name": "allreduce", "In msg nelems": 6637568, "dtype": "Float")"
                : ""));
    Flow(R"("f", "bp": "e")", id, kStream, work.kernel_start);
    Slice("cuda_runtime", "cudaLaunchKernel", kThread, launched, 4000 + work.duration % 2000,
          absl::StrCat(R"("External id": )", 2 * work.number + 2,
                       R"(, "cbid": 211, "correlation": )", id));
    Flow(R"("s")", id, kThread, launched);
  }

  static constexpr const char* kThread = R"("pid": 4120, "tid": 4120)";
  static constexpr const char* kStream = R"("pid": 0, "tid": 7)";

  Options options_;
  std::mt19937_64 unique_{2};
  int64_t step_start_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  Options options;
  if (args.size() != 4 || !absl::SimpleAtod(args[0], &options.megabytes) ||
      !absl::SimpleAtoi(args[1], &options.rank) ||
      !absl::SimpleAtoi(args[2], &options.world_size)) {
    absl::FPrintF(stderr, "usage: generate_trace MEGABYTES RANK WORLD_SIZE repeated|unique\n");
    return 2;
  }
  options.unique_strings = args[3] == "unique";
  Generator(options).Run();
  return std::fflush(stdout) == 0 ? 0 : 1;
}
