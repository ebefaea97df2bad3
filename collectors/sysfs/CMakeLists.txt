tacho_library(tacho_sysfs
  SOURCES attribute.cc pci.cc sensors.cc sysfs_probe.cc
  PUBLIC tacho_poller)
