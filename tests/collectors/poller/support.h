// What the pollers' tests share.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "collectors/poller/probe.h"
#include "trace/model/sink.h"

namespace tacho::test {

// Keeps one source as text, and fails as told.
class RecordingSink final : public Sink {
 public:
  struct State {
    std::optional<v1::Source> source;
    // As "NAME ARGS", or "! NAME ARGS" for an instant.
    std::vector<std::string> events;
    std::vector<int64_t> event_devices;
    std::vector<std::pair<Interval, std::string>> pins;
    uint64_t last_number = 0;
    int inventories = 0;

    // Of Open, Resume and Append.
    absl::Status write_error;
    absl::Status sync_error;
    // Whether a batch whose Sync fails is on disk all the same.
    bool failed_sync_keeps = false;
  };

  State state() const;
  void Change(const std::function<void(State&)>& change);

  absl::StatusOr<std::unique_ptr<SourceWriter>> Open(v1::Source source, absl::string_view) override;
  absl::StatusOr<std::unique_ptr<SourceWriter>> Resume(absl::string_view id,
                                                       absl::string_view) override;
  absl::Status PinAutomatically(absl::string_view id, Interval interval,
                                absl::string_view reason) override;

 private:
  class Writer;

  mutable std::mutex mutex_;
  State state_;
};

// By "COUNTER.SERIES".
using FlatReadings = std::map<std::string, int64_t>;
FlatReadings Flatten(const Readings& readings);

// Whether the condition holds within 30 seconds.
bool Eventually(const std::function<bool()>& condition);

// The next poll that is a survey, given that the last poll was one.
Sample NextSurvey(Probe& probe);

}  // namespace tacho::test
