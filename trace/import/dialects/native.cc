// Events that tacho recorded live. Its export writes their typed fields as args.
#include "trace/import/dialects/dialect.h"

namespace tacho::import {

void ReadNative(const EventView& event, Kind kind, Meaning& meaning) {
  ReadCall(event, kind, meaning);
  meaning.device = event.Integer("device");
  meaning.stream = event.Integer("stream");
  ReadGenericLaunch(event, meaning);
  if (const auto graph = event.Count("graph")) meaning.EnsureLaunch().graph = graph;
  if (const auto node = event.Count("node")) meaning.EnsureLaunch().node = node;
  if (const auto collective = CollectiveKindNamed(event.Text("collective"))) {
    meaning.collective = {.kind = *collective,
                          .group = event.Text("collective_group"),
                          .sequence = event.Count("collective_sequence"),
                          .instance = event.Text("collective_instance"),
                          .elements = event.Count("collective_elements"),
                          .dtype = event.Text("collective_dtype")};
  }
}

}  // namespace tacho::import
