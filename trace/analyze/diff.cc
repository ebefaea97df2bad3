#include "trace/analyze/diff.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "trace/analyze/step_markers.h"

namespace tacho {
namespace {

constexpr double kSameWithinPercent = 2;
constexpr double kLeastTellingShare = 0.01;

struct Figure {
  double ns = 0;
  std::optional<double> count;
};
using Figures = std::map<std::string, Figure>;

Figures FiguresOf(const google::protobuf::RepeatedPtrField<v1::NamedTime>& rows, double divisor) {
  Figures figures;
  for (const v1::NamedTime& row : rows) {
    figures[row.name()] = {.ns = static_cast<double>(row.time().total_ns()) / divisor,
                           .count = static_cast<double>(row.time().count()) / divisor};
  }
  return figures;
}

Figures RangesOf(const v1::Summary& summary, double divisor) {
  Figures ranges = FiguresOf(summary.top_ranges(), divisor);
  std::erase_if(ranges, [](const auto& range) { return StepMarkerNamed(range.first); });
  return ranges;
}

Figures TotalsOf(const v1::Summary& summary, bool per_step, double divisor) {
  Figures figures;
  if (per_step) figures["median step"] = {.ns = static_cast<double>(summary.median_step_ns())};
  if (summary.kernels() > 0) {
    figures["kernel time"] = {.ns = static_cast<double>(summary.kernel_time_ns()) / divisor,
                              .count = static_cast<double>(summary.kernels()) / divisor};
  }
  return figures;
}

Figures BenchmarkRowsOf(const v1::Summary& summary) {
  Figures figures;
  std::map<std::string, int> repeats;
  for (const v1::Benchmark& benchmark : summary.benchmarks()) {
    for (const v1::Measurement& row : benchmark.measurements()) {
      std::string name = absl::StrCat(benchmark.operator_(), " ", row.dtype(), " ",
                                      row.shape_json(), row.has_mode() ? " " : "", row.mode());
      if (const int repeat = ++repeats[name]; repeat > 1) absl::StrAppend(&name, " #", repeat);
      if (row.has_latency_ms()) figures[name] = {.ns = row.latency_ms() * 1e6};
    }
  }
  return figures;
}

double Hundredths(double value) { return std::round(value * 100) / 100; }

class Differ {
 public:
  Differ(std::optional<double> limit, v1::TraceDiff& diff) : limit_(limit), diff_(diff) {}

  // A figure can be a regression only if it has `least_share` of its side; none can with none.
  void Compare(v1::ChangeSubject subject, const Figures& before, const Figures& after,
               std::optional<double> least_share) {
    double after_ns = 0;
    std::map<absl::string_view, std::array<const Figure*, 2>> pairs;
    for (const auto& [name, figure] : before) pairs[name][0] = &figure;
    for (const auto& [name, figure] : after) {
      pairs[name][1] = &figure;
      after_ns += figure.ns;
    }
    std::vector<v1::Change> changes;
    for (const auto& [name, pair] : pairs) {
      v1::Change change = ChangeOf(pair[0], pair[1]);
      change.set_subject(subject);
      change.set_name(std::string(name));
      if (pair[0] != nullptr && pair[1] != nullptr) diff_.set_compared(diff_.compared() + 1);
      if (limit_ && least_share && change.has_percent() && change.percent() > *limit_ &&
          change.after_ns() >= *least_share * after_ns) {
        change.set_change(v1::CHANGE_KIND_SLOWER);
        change.set_regression(true);
        diff_.set_regressions(diff_.regressions() + 1);
      }
      if (change.change() != v1::CHANGE_KIND_SAME || subject == v1::CHANGE_SUBJECT_TOTAL) {
        changes.push_back(std::move(change));
      }
    }
    std::ranges::stable_sort(changes, std::greater(), [](const v1::Change& change) {
      return std::abs(change.after_ns() - change.before_ns());
    });
    diff_.mutable_changes()->Add(changes.begin(), changes.end());
  }

 private:
  static v1::Change ChangeOf(const Figure* before, const Figure* after) {
    v1::Change change;
    if (before != nullptr) {
      change.set_before_ns(Hundredths(before->ns));
      if (before->count) change.set_before_count(Hundredths(*before->count));
    }
    if (after != nullptr) {
      change.set_after_ns(Hundredths(after->ns));
      if (after->count) change.set_after_count(Hundredths(*after->count));
    }
    if (before == nullptr || after == nullptr) {
      change.set_change(before == nullptr ? v1::CHANGE_KIND_ADDED : v1::CHANGE_KIND_GONE);
      return change;
    }
    if (before->ns > 0) change.set_percent(Hundredths(100 * (after->ns / before->ns - 1)));
    if (std::abs(after->ns - before->ns) > before->ns * kSameWithinPercent / 100) {
      change.set_change(after->ns > before->ns ? v1::CHANGE_KIND_SLOWER : v1::CHANGE_KIND_FASTER);
    }
    return change;
  }

  std::optional<double> limit_;
  v1::TraceDiff& diff_;
};

// What the side's totals are divided by.
double DescribeSide(const v1::Summary& summary, bool per_step, v1::DiffSide& side) {
  *side.mutable_verification() = summary.verification();
  // A launcher's process is a rank that does no work.
  const bool on_device = summary.kernels() > 0;
  side.set_ranks(std::ranges::count_if(summary.ranks(), [&](const v1::RankSummary& rank) {
    return (on_device ? rank.kernels() : rank.slices()) > 0;
  }));
  side.set_steps(summary.steps());
  return static_cast<double>(std::max(side.ranks(), 1U)) * (per_step ? side.steps() : 1);
}

}  // namespace

absl::StatusOr<v1::TraceDiff> DiffSummaries(const v1::Summary& before, const v1::Summary& after,
                                            std::optional<double> fail_above_percent) {
  if (fail_above_percent && !(*fail_above_percent >= 0)) {
    return absl::InvalidArgumentError("the percentage to fail above must be 0 or more");
  }
  v1::TraceDiff diff;
  const bool per_step = before.steps() > 0 && after.steps() > 0;
  diff.set_per_step(per_step);
  const double was = DescribeSide(before, per_step, *diff.mutable_before());
  const double is = DescribeSide(after, per_step, *diff.mutable_after());
  Differ differ(fail_above_percent, diff);
  differ.Compare(v1::CHANGE_SUBJECT_TOTAL, TotalsOf(before, per_step, was),
                 TotalsOf(after, per_step, is), 0);
  differ.Compare(v1::CHANGE_SUBJECT_KERNEL, FiguresOf(before.top_kernels(), was),
                 FiguresOf(after.top_kernels(), is), kLeastTellingShare);
  differ.Compare(v1::CHANGE_SUBJECT_RANGE, RangesOf(before, was), RangesOf(after, is),
                 std::nullopt);
  // Beside a device, an operator's time is mostly the host's noise, and the step shows what it
  // costs.
  differ.Compare(v1::CHANGE_SUBJECT_OPERATOR, FiguresOf(before.top_operators(), was),
                 FiguresOf(after.top_operators(), is),
                 after.kernels() == 0 ? std::optional(kLeastTellingShare) : std::nullopt);
  differ.Compare(v1::CHANGE_SUBJECT_BENCHMARK, BenchmarkRowsOf(before), BenchmarkRowsOf(after), 0);
  if (fail_above_percent && diff.compared() == 0) {
    return absl::FailedPreconditionError(
        "the two have no steps, kernels, operators or benchmark rows in common, so no regression "
        "could be found; check that both are traces of the same program");
  }
  return diff;
}

}  // namespace tacho
