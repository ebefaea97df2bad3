#pragma once

#include "tacho/v1/source.pb.h"
#include "trace/model/event.h"

namespace tacho {

// Every field but `stored_bytes` and `last_batch`.
v1::SourceStats StatsOf(Events events);

// Makes `into` describe both sets of events, in whichever order they are merged. It adds up
// `stored_bytes` and keeps the higher `last_batch`.
void MergeStats(const v1::SourceStats& other, v1::SourceStats& into);

}  // namespace tacho
