// Where each source's events go in an export, so that no two sources share a pid or a flow id.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/export/track_census.h"

namespace tacho {

// A metadata event that the export adds.
struct TrackLabel {
  std::string pid;
  // Empty for a process.
  std::string tid;
  std::string name;
};

struct SourceLayout {
  struct Thread {
    // In the export: the pid, and a tid for each lane. The first tid is the thread's own.
    std::string pid;
    std::vector<std::string> tids;
  };

  const TimelineSource* source = nullptr;
  // The source's pid for each of the export's.
  std::map<std::string, std::string> pids;
  // By Track::thread_key.
  absl::flat_hash_map<uint64_t, Thread> threads;
  uint64_t flow_id_offset = 0;
  // In the order in which a viewer should list them.
  std::vector<TrackLabel> labels;
};

struct TrackLayout {
  // In the order of the timeline's sources.
  std::vector<SourceLayout> sources;
  // What `ts` counts from.
  TraceTime base;
  uint64_t events = 0;
};

// The first source to use a pid keeps it.
TrackLayout LayOutTracks(const Timeline& timeline, const std::map<size_t, SourceTracks>& census);

}  // namespace tacho
