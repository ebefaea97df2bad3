# Finds the NVIDIA headers that the collectors are compiled against. The libraries themselves are
# opened at run time, so the programs built here run on a host with no CUDA.
#
#   TACHO_HAVE_CUPTI   Nvidia::cupti_headers, and Nvidia::cupti (TACHO_CUPTI_LIBRARY) for tests
#   TACHO_HAVE_NVML    Nvidia::nvml_headers
#
# Run as a script (cmake -P), it prints what is missing, for scripts/fetch-nvidia-headers.

cmake_minimum_required(VERSION 3.25)

set(TACHO_NVIDIA_PREFIX "" CACHE PATH "A CUDA toolkit or conda environment to search first")
option(TACHO_REQUIRE_CUPTI "Fail if CUPTI or nvml.h is missing, rather than leave it out" OFF)

block(PROPAGATE TACHO_CUPTI_INCLUDE_DIRS TACHO_CUPTI_LIBRARY TACHO_NVML_INCLUDE_DIR)
  set(roots ${TACHO_NVIDIA_PREFIX} $ENV{CUDA_HOME})
  find_program(nvcc nvcc NO_CACHE)
  if(nvcc)
    file(REAL_PATH ${nvcc} nvcc)
    cmake_path(GET nvcc PARENT_PATH bin)
    cmake_path(GET bin PARENT_PATH toolkit)
    list(APPEND roots ${toolkit})
  endif()
  cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH source)
  list(APPEND roots /usr/local/cuda ${source}/build/nvidia/cupti ${source}/build/nvidia/nvml /usr)

  cmake_host_system_information(RESULT cpu QUERY OS_PLATFORM)
  foreach(root IN LISTS roots)
    file(GLOB targets ${root}/targets/*-linux)
    set(where PATHS ${root} ${targets} ${root}/extras/CUPTI NO_DEFAULT_PATH NO_CACHE)
    find_path(TACHO_NVML_INCLUDE_DIR nvml.h ${where} PATH_SUFFIXES include)

    # CUPTI's headers include the toolkit's, so all must come from one root.
    unset(cupti_dir)
    unset(cuda_dir)
    unset(library)
    find_path(cupti_dir cupti.h ${where} PATH_SUFFIXES include)
    find_path(cuda_dir crt/host_defines.h ${where} PATH_SUFFIXES include)
    find_file(library libcupti.so ${where} PATH_SUFFIXES lib64 lib lib/${cpu}-linux-gnu)
    if(cupti_dir AND cuda_dir AND library AND NOT TACHO_CUPTI_LIBRARY)
      set(TACHO_CUPTI_INCLUDE_DIRS ${cupti_dir} ${cuda_dir})
      set(TACHO_CUPTI_LIBRARY ${library})
    endif()
  endforeach()
endblock()

if(CMAKE_SCRIPT_MODE_FILE)
  if(NOT TACHO_CUPTI_LIBRARY)
    message(STATUS cupti)
  endif()
  if(NOT TACHO_NVML_INCLUDE_DIR)
    message(STATUS nvml)
  endif()
  return()
endif()

function(tacho_leave_out missing part)
  set(cure "Run scripts/fetch-nvidia-headers, or set TACHO_NVIDIA_PREFIX to a CUDA toolkit.")
  if(TACHO_REQUIRE_CUPTI)
    message(SEND_ERROR "${missing} was not found, and TACHO_REQUIRE_CUPTI is on. ${cure}")
  else()
    message(WARNING "${missing} was not found, so ${part} is left out. ${cure}")
  endif()
endfunction()

# The include folders of imported targets are SYSTEM ones.
set(TACHO_HAVE_CUPTI OFF)
if(TACHO_CUPTI_LIBRARY)
  set(TACHO_HAVE_CUPTI ON)
  message(STATUS "Found CUPTI: ${TACHO_CUPTI_LIBRARY}")
  add_library(Nvidia::cupti_headers INTERFACE IMPORTED)
  target_include_directories(Nvidia::cupti_headers INTERFACE ${TACHO_CUPTI_INCLUDE_DIRS})
  add_library(Nvidia::cupti SHARED IMPORTED)
  set_target_properties(Nvidia::cupti PROPERTIES IMPORTED_LOCATION ${TACHO_CUPTI_LIBRARY})
  target_link_libraries(Nvidia::cupti INTERFACE Nvidia::cupti_headers)
else()
  tacho_leave_out(CUPTI "the CUDA recorder (libtacho_cupti.so)")
endif()

set(TACHO_HAVE_NVML OFF)
if(TACHO_NVML_INCLUDE_DIR)
  set(TACHO_HAVE_NVML ON)
  message(STATUS "Found nvml.h: ${TACHO_NVML_INCLUDE_DIR}")
  add_library(Nvidia::nvml_headers INTERFACE IMPORTED)
  target_include_directories(Nvidia::nvml_headers INTERFACE ${TACHO_NVML_INCLUDE_DIR})
else()
  tacho_leave_out(nvml.h "the NVML poller")
endif()
