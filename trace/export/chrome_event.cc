#include "trace/export/chrome_event.h"

#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "trace/export/typed_args.h"
#include "trace/merge/derived_events.h"
#include "trace/model/args.h"
#include "trace/model/json_text.h"
#include "trace/model/status.h"

namespace tacho {
namespace {

constexpr size_t kExportPieceBytes = 256 << 10;
constexpr size_t kMaxHeldFlowBytes = 1 << 20;

// By Phase. An event of any other phase has its "ph" in `extra`.
constexpr absl::string_view kPhaseLetters = "XiCstfM";

void AppendUnsigned(uint64_t value, std::string& out) {
  std::array<char, 20> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

void AppendMicroseconds(Nanos time, std::string& out) {
  auto ns = static_cast<uint64_t>(time.count());
  if (time < Nanos(0)) {
    out.push_back('-');
    ns = -ns;
  }
  AppendUnsigned(ns / 1000, out);
  if (const uint64_t fraction = ns % 1000; fraction != 0) {
    const auto digit = [](uint64_t value) { return static_cast<char>('0' + value % 10); };
    out.append({'.', digit(fraction / 100), digit(fraction / 10), digit(fraction)});
  }
}

// A number where it spells one, whatever its size.
std::string IdMember(absl::string_view key, const std::string& id) {
  if (id.empty()) return {};
  const bool is_number = CanonicalInteger(id) || (id[0] != '0' && id.size() <= 20 &&
                                                  std::ranges::all_of(id, absl::ascii_isdigit));
  return absl::StrCat(",\"", key, "\":", is_number ? id : JsonString(id));
}

}  // namespace

ChromeEventWriter::ChromeEventWriter(const SourceLayout& layout, TraceTime base, std::string& out)
    : layout_(layout),
      base_(base),
      is_live_(!layout.source->record->has_file()),
      draws_arrows_(is_live_ && layout.source->kinds().HasAny(kStartingCalls)),
      out_(out) {}

ChromeEventWriter::Form ChromeEventWriter::FormOf(const Event& event) const {
  const Shape& shape = *event.shape;
  Form form;
  std::string& head = form.head;
  const auto begin_member = [&] { head.append(head.empty() ? ",\n{" : ","); };
  if (shape.phase != Phase::kOther) {
    begin_member();
    absl::StrAppend(&head, R"("ph":")", kPhaseLetters.substr(static_cast<size_t>(shape.phase), 1),
                    "\"");
  }
  const absl::string_view category =
      is_live_ && shape.category.empty() ? UsualCategory(shape.kind) : shape.category;
  for (const auto& [key, text] :
       {std::pair(R"("cat":)", category), std::pair(R"("name":)", shape.name)}) {
    if (text.empty()) continue;
    begin_member();
    head.append(key);
    AppendJsonString(text, head);
  }
  if (!shape.extra.empty()) {
    begin_member();
    absl::StrAppend(&head, shape.extra);
  }
  if (is_live_) {
    if (shape.kind != Kind::kOther)
      absl::StrAppend(&head, R"(,"kind":")", NameOf(shape.kind), "\"");
    form.typed_args = TypedArgs(shape, *event.track);
    form.add_correlation = LacksCorrelationArg(shape);
  }
  if (head.empty()) head = ",\n{\"name\":\"\"";
  return form;
}

ChromeEventWriter::ThreadState& ChromeEventWriter::StateOf(const Track& track) {
  const auto [state, is_new] = threads_.try_emplace(track.thread_key);
  if (is_new) {
    const SourceLayout::Thread& thread = layout_.threads.at(track.thread_key);
    for (const std::string& tid : thread.tids) {
      state->second.ids.push_back(IdMember("pid", thread.pid) + IdMember("tid", tid));
    }
  }
  return state->second;
}

absl::Status ChromeEventWriter::Write(Events events, absl::FunctionRef<absl::Status()> drain) {
  absl::flat_hash_map<std::pair<const Shape*, const Track*>, Form> forms;
  for (const Event& event : events) {
    const auto [form, is_new] = forms.try_emplace({event.shape, is_live_ ? event.track : nullptr});
    if (is_new) form->second = FormOf(event);
    if (!held_flows_.empty() &&
        (event.start != held_at_ || held_flows_.size() > kMaxHeldFlowBytes)) {
      out_.append(held_flows_);
      held_flows_.clear();
    }
    held_at_ = event.start;
    WriteEvent(event, form->second, IsFlow(event.shape->phase) ? held_flows_ : out_);
    if (out_.size() >= kExportPieceBytes) TACHO_RETURN_IF_ERROR(drain());
  }
  return absl::OkStatus();
}

void ChromeEventWriter::WriteEvent(const Event& event, const Form& form, std::string& out) {
  const Shape& shape = *event.shape;
  ThreadState& thread = StateOf(*event.track);
  out.append(form.head);
  const size_t place_begin = out.size();
  out.append(thread.ids[shape.timeless() ? 0 : thread.lanes.Place(event)]);
  if (shape.timed) {
    if (shape.phase == Phase::kMetadata)
      last_metadata_ = std::max(event.start, last_metadata_.value_or(base_));
    out.append(R"(,"ts":)");
    AppendMicroseconds(Nanos(SaturatingAdd(ToNs(event.start), -ToNs(base_))), out);
  }
  if (draws_arrows_ && event.is_slice())
    HoldArrowEnd(event, absl::string_view(out).substr(place_begin));
  if (event.is_slice()) {
    out.append(R"(,"dur":)");
    AppendMicroseconds(event.duration, out);
  } else if (IsFlow(shape.phase)) {
    out.append(R"(,"id":)");
    AppendUnsigned(event.id + (IsDerived(shape) ? 0 : layout_.flow_id_offset), out);
  }
  const bool add_correlation = form.add_correlation && event.id != 0;
  if (!shape.args.empty() || !form.typed_args.empty() || add_correlation) {
    out.append(R"(,"args":)");
    AppendArgs(shape.args.empty() ? "{}" : shape.args, event.values(), out);
    out.pop_back();
    const auto begin_member = [&] { out.append(out.back() == '{' ? "" : ","); };
    if (!form.typed_args.empty()) {
      begin_member();
      out.append(form.typed_args);
    }
    if (add_correlation) {
      begin_member();
      out.append(R"("correlation":)");
      AppendUnsigned(event.id, out);
    }
    out.push_back('}');
  }
  out.push_back('}');
}

void ChromeEventWriter::HoldArrowEnd(const Event& event, absl::string_view place) {
  const bool is_call = kStartingCalls.Has(event.kind());
  if (event.id == 0 || (!is_call && !kDeviceWork.Has(event.kind()))) return;
  absl::StrAppend(&held_flows_, ",\n", is_call ? R"({"ph":"s")" : R"({"ph":"f","bp":"e")",
                  R"(,"cat":"launch","name":"launch")", place, R"(,"id":)",
                  event.id + layout_.flow_id_offset, "}");
}

void ChromeEventWriter::Finish() {
  out_.append(held_flows_);
  std::string time;
  if (last_metadata_) {
    time = R"(,"ts":)";
    AppendMicroseconds(Nanos(SaturatingAdd(ToNs(*last_metadata_), -ToNs(base_))), time);
  }
  for (const TrackLabel& label : layout_.labels) {
    const auto write = [&](absl::string_view key, absl::string_view value) {
      absl::StrAppend(&out_, ",\n", R"({"ph":"M","cat":"tacho","name":")",
                      label.tid.empty() ? "process_" : "thread_", key, "\"",
                      IdMember("pid", label.pid), IdMember("tid", label.tid), time, R"(,"args":{")",
                      key, "\":", value, "}}");
    };
    if (!label.name.empty()) write("name", JsonString(label.name));
    if (label.sort_index) write("sort_index", absl::StrCat(*label.sort_index));
  }
}

}  // namespace tacho
