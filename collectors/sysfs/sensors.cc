#include "collectors/sysfs/sensors.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "collectors/sysfs/attribute.h"

namespace tacho {
namespace {

// A hwmon file is named TYPE, a channel's number, and SUFFIX.
struct HwmonKind {
  absl::string_view type;
  absl::string_view suffix;
  const char* counter;
  int64_t divisor;
  // Added to the channel's label to name the series.
  absl::string_view qualifier = "";
};

constexpr HwmonKind kHwmonKinds[] = {
    {"temp", "_input", "temperature_c", 1000},
    {"power", "_input", "power_mw", 1000},
    {"power", "_average", "power_mw", 1000, "_average"},
    {"power", "_cap", "power_mw", 1000, "_limit"},
    {"energy", "_input", "energy_mj", 1000},
    {"freq", "_input", "clock_mhz", 1'000'000},
    {"fan", "_input", "fan_rpm", 1},
};

constexpr std::tuple<const char*, const char*, const char*> kAmdgpuFiles[] = {
    {"gpu_busy_percent", "utilization_percent", "gpu"},
    {"mem_busy_percent", "utilization_percent", "memory"},
    {"mem_info_vram_used", "memory_bytes", "used"},
};

// The whole gigatransfers a second of each generation, from the first.
constexpr int64_t kPcieSpeeds[] = {2, 5, 8, 16, 32, 64, 128};

void FindHwmonSensors(const std::filesystem::path& chip, std::vector<Sensor>& sensors) {
  for (const std::string& name : ListFolder(chip)) {
    for (const HwmonKind& kind : kHwmonKinds) {
      absl::string_view number = name;
      if (!absl::ConsumePrefix(&number, kind.type) || !absl::ConsumeSuffix(&number, kind.suffix) ||
          !std::ranges::all_of(number, absl::ascii_isdigit)) {
        continue;
      }
      const std::string channel = absl::StrCat(kind.type, number);
      const std::string label = ReadAttribute(chip / (channel + "_label"));
      Sensor sensor{.file = chip / name,
                    .counter = kind.counter,
                    .series = absl::StrCat(label.empty() ? channel : label, kind.qualifier),
                    .divisor = kind.divisor};
      // A device with several tiles repeats its labels.
      if (std::ranges::any_of(sensors, [&](const Sensor& other) {
            return absl::string_view(other.counter) == kind.counter &&
                   other.series == sensor.series;
          })) {
        sensor.series = absl::StrCat(chip.filename().string(), "_", channel, kind.qualifier);
      }
      sensors.push_back(std::move(sensor));
    }
  }
}

}  // namespace

std::vector<Sensor> FindSensors(const std::filesystem::path& device) {
  std::vector<Sensor> sensors;
  for (const auto& [file, counter, series] : kAmdgpuFiles) {
    if (std::error_code error; std::filesystem::exists(device / file, error)) {
      sensors.push_back({.file = device / file, .counter = counter, .series = series});
    }
  }
  for (const std::string& chip : ListFolder(device / "hwmon")) {
    FindHwmonSensors(device / "hwmon" / chip, sensors);
  }
  return sensors;
}

void ReadSensors(const std::vector<Sensor>& sensors, Readings& readings) {
  for (const Sensor& sensor : sensors) {
    if (const std::optional<int64_t> value = ReadAttributeNumber(sensor.file)) {
      const int64_t half = sensor.divisor / 2;
      readings.Add(sensor.counter, sensor.series,
                   SaturatingAdd(*value, *value < 0 ? -half : half) / sensor.divisor);
    }
  }
}

void ReadPcieHealth(const std::filesystem::path& device, Readings& readings) {
  const int64_t* speed = std::ranges::find(
      kPcieSpeeds, ReadAttributeNumber(device / "current_link_speed").value_or(0));
  // A link of unknown speed, as of a virtual function, has no meaningful width either.
  if (speed != std::end(kPcieSpeeds)) {
    readings.Add("pcie_link", "generation", speed - kPcieSpeeds + 1);
    readings.Add("pcie_link", "width", ReadAttributeNumber(device / "current_link_width"));
  }
  readings.Add("pcie_errors", "correctable",
               ReadAttributeNumber(device / "aer_dev_correctable", "TOTAL_ERR_COR"));
  readings.Add("pcie_errors", "non_fatal",
               ReadAttributeNumber(device / "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"));
  readings.Add("pcie_errors", "fatal",
               ReadAttributeNumber(device / "aer_dev_fatal", "TOTAL_ERR_FATAL"));
  readings.Add("pcie_errors", "replay", ReadAttributeNumber(device / "pcie_replay_count"));
}

}  // namespace tacho
