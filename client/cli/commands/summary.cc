#include <iostream>
#include <memory>

#include "absl/strings/str_format.h"
#include "client/cli/benchmark_text.h"
#include "client/cli/command.h"
#include "client/cli/output_file.h"
#include "client/cli/progress.h"
#include "client/cli/spyre_text.h"
#include "client/cli/table.h"
#include "client/cli/target.h"
#include "client/cli/terminal.h"
#include "client/cli/verdict_text.h"
#include "client/cli/xla_text.h"
#include "trace/export/benchmark_summary.h"
#include "trace/model/status.h"
#include "trace/model/time.h"

namespace tacho::cli {
namespace {

std::string NanosIf(bool known, int64_t ns) { return known ? FormatNanos(ns) : kUnknown; }

std::string PercentIf(bool known, double percent) {
  return known ? absl::StrFormat("%.1f%%", percent) : kUnknown;
}

void PrintTotals(const v1::Summary& summary) {
  std::cout << "\n"
            << FormatCount(summary.slices()) << " slices, " << FormatCount(summary.kernels())
            << " kernels, " << FormatNanos(summary.kernel_time_ns()) << " of kernel time";
  if (summary.has_start_ns()) {
    std::cout << ", over " << FormatDuration(IntervalOf(summary).length()) << " from "
              << FormatTime(TimeAt(summary.start_ns()));
  }
  std::cout << "\n";
}

void PrintRanks(const v1::Summary& summary) {
  Table table({">Rank", ">Slices", ">Kernels", ">Kernel time", ">Compute", ">Non-compute", ">Idle",
               ">Overlap", ">Clock moved", "Host"});
  for (const v1::RankSummary& rank : summary.ranks()) {
    table.AddRow({absl::StrCat(rank.rank()), FormatCount(rank.slices()),
                  FormatCount(rank.kernels()), FormatNanos(rank.kernel_time_ns()),
                  NanosIf(rank.has_compute_ns(), rank.compute_ns()),
                  NanosIf(rank.has_non_compute_ns(), rank.non_compute_ns()),
                  NanosIf(rank.has_idle_ns(), rank.idle_ns()),
                  PercentIf(rank.has_overlap_percent(), rank.overlap_percent()),
                  rank.clock_offset_ns() != 0 ? FormatNanos(rank.clock_offset_ns()) : "no",
                  rank.has_host() ? rank.host() : kUnknown});
  }
  table.PrintAsSection();
}

void PrintRankDevices(const v1::Summary& summary) {
  Table table({">Rank", ">Device", ">Kernels", ">Kernel time", "Model"});
  // Each rank's inventory lists all of its host's devices, which would bury the ones in use.
  const bool any_used = summary.kernels() > 0;
  uint64_t unused = 0;
  for (const v1::RankDevice& device : summary.devices()) {
    if (any_used && device.kernels() == 0) {
      ++unused;
      continue;
    }
    const std::string unnamed = device.inferred() ? "(inferred from events)" : kUnknown;
    table.AddRow({absl::StrCat(device.rank()), absl::StrCat(device.local_id()),
                  FormatCount(device.kernels()), FormatNanos(device.kernel_time_ns()),
                  device.has_name() ? device.name() : unnamed});
  }
  table.PrintAsSection();
  if (unused > 0)
    std::cout << Styled(absl::StrCat("and ", unused, " more that ran no kernel"), Style::kDim)
              << "\n";
}

void PrintKernels(const v1::Summary& summary) {
  Table table({">Share", ">Total", ">Runs", ">Mean", ">Max", "Kernel"});
  for (const v1::NamedTime& kernel : summary.top_kernels()) {
    table.AddRow({PercentIf(kernel.has_percent(), kernel.percent()),
                  FormatNanos(kernel.time().total_ns()), FormatCount(kernel.time().count()),
                  FormatNanos(kernel.time().mean_ns()), FormatNanos(kernel.time().max_ns()),
                  kernel.name()});
  }
  table.PrintAsSection();
  if (summary.top_kernels_approximate())
    std::cout << "There were too many names to count each: these are lower bounds.\n";
}

absl::Status WriteBenchmarkSummary(const v1::Summary& summary, const std::string& path) {
  TACHO_ASSIGN_OR_RETURN(const std::string text,
                         BenchmarkSummaryFile(summary, SystemClock().Now()));
  TACHO_ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path));
  TACHO_RETURN_IF_ERROR(file->Write(text));
  return file->Commit();
}

}  // namespace

Action DefineSummary(CLI::App& command) {
  struct Flags {
    TargetFlags target;
    uint32_t top = 10;
    std::string output;
  };
  const auto flags = std::make_shared<Flags>();
  command.description("Print the verdict, and where the time went by rank, device and kernel");
  flags->target.Define(command);
  command.add_option("--top", flags->top, "How many kernels, XLA operations and rows to list")
      ->check(CLI::Range(1, 1000).description(""))
      ->type_name("N")
      ->capture_default_str();
  command
      .add_option("-o,--output", flags->output,
                  "Write the benchmark results here, as FlagTensor's summary.json")
      ->type_name("FILE");
  command.footer(
      "Examples:\n  tacho summary traces/\n  tacho summary run-17 --rank 3 --top 25\n  tacho "
      "summary run-17 --json | jq '.ranks[].idle_ns'");
  return [flags](Session& session) -> absl::StatusOr<int> {
    TACHO_ASSIGN_OR_RETURN(const OpenedTarget opened, flags->target.Open(session));
    v1::SummarizeRequest request;
    *request.mutable_target() = opened.target;
    request.set_top(flags->top);
    TACHO_ASSIGN_OR_RETURN(const v1::Summary summary, WithProgress("Summarising", [&] {
                             return opened.client->Summarize(request);
                           }));
    if (!flags->output.empty())
      TACHO_RETURN_IF_ERROR(WriteBenchmarkSummary(summary, flags->output));
    if (flags->output == "-") return kExitDone;
    session.Print(summary, [&] {
      PrintVerification(summary.verification(), /*in_full=*/false);
      if (summary.benchmarks().empty() || summary.has_start_ns()) PrintTotals(summary);
      PrintRanks(summary);
      PrintRankDevices(summary);
      PrintKernels(summary);
      PrintSpyreResults(summary, flags->top);
      PrintXlaOperations(summary);
      PrintBenchmarks(summary, flags->top);
    });
    return kExitDone;
  };
}

}  // namespace tacho::cli
