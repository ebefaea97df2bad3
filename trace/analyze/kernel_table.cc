#include "trace/analyze/kernel_table.h"

#include <algorithm>

#include "trace/analyze/percent.h"
#include "trace/model/text.h"

namespace tacho {
namespace {

constexpr size_t kKernelRowOverhead = 128;
// Template instantiations reach a few thousand bytes.
constexpr size_t kMaxListedNameBytes = 16 << 10;

}  // namespace

void KernelTable::Add(Events events) {
  for (const Event& event : events) {
    if (event.kind() != Kind::kKernel || !event.is_slice() || source_->IsOutlier(event)) continue;
    const int64_t ns = event.duration.count();
    AddRuns(event.shape->name, {.count = 1, .total_ns = ns, .min_ns = ns, .max_ns = ns});
  }
}

void KernelTable::AddRuns(absl::string_view name, const Runs& runs) {
  const auto [row, is_new] = by_name_.try_emplace(name);
  Runs& sum = row->second;
  sum.count += runs.count;
  sum.total_ns = SaturatingAdd(sum.total_ns, runs.total_ns);
  sum.min_ns = std::min(sum.min_ns, runs.min_ns);
  sum.max_ns = std::max(sum.max_ns, runs.max_ns);
  if (is_new) bytes_ += name.size() + kKernelRowOverhead;
  if (bytes_ <= max_bytes_) return;

  absl::flat_hash_map<std::string, Runs> kept;
  bytes_ = 0;
  for (const Row* top : Top(by_name_.size())) {
    if (bytes_ >= max_bytes_ / 2) break;
    bytes_ += top->first.size() + kKernelRowOverhead;
    kept.insert(*top);
  }
  by_name_ = std::move(kept);
  forgot_some_ = true;
}

std::vector<const KernelTable::Row*> KernelTable::Top(size_t count) const {
  std::vector<const Row*> rows;
  rows.reserve(by_name_.size());
  for (const Row& row : by_name_) rows.push_back(&row);
  std::ranges::sort(rows, [](const Row* a, const Row* b) {
    return std::tie(b->second.total_ns, a->first) < std::tie(a->second.total_ns, b->first);
  });
  rows.resize(std::min(count, rows.size()));
  return rows;
}

std::unique_ptr<Accumulator> KernelTable::NewPart() const {
  return std::make_unique<KernelTable>(max_bytes_);
}

void KernelTable::Merge(Accumulator& part) {
  const auto& other = static_cast<const KernelTable&>(part);
  forgot_some_ |= other.forgot_some_;
  for (const auto& [name, runs] : other.by_name_) AddRuns(name, runs);
}

void KernelTable::Finish(size_t top, v1::Summary& summary) const {
  summary.set_top_kernels_approximate(forgot_some_);
  for (const Row* row : Top(top)) {
    const Runs& runs = row->second;
    v1::NamedTime& kernel = *summary.add_top_kernels();
    kernel.set_name(Abridge(row->first, kMaxListedNameBytes));
    kernel.mutable_time()->set_count(runs.count);
    kernel.mutable_time()->set_total_ns(runs.total_ns);
    kernel.mutable_time()->set_mean_ns(runs.total_ns / static_cast<int64_t>(runs.count));
    kernel.mutable_time()->set_min_ns(runs.min_ns);
    kernel.mutable_time()->set_max_ns(runs.max_ns);
    if (summary.kernel_time_ns() > 0)
      kernel.set_percent(Percent(runs.total_ns, summary.kernel_time_ns()));
  }
}

}  // namespace tacho
