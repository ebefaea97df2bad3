// A CUDA program whose launches are known: launches known|storm|graph|soak|hang
// It prints one JSON object.

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kGraphNodes = 2000;

__global__ void Increment(float* data) { data[threadIdx.x] += 1; }

__global__ void Stall(long long cycles) {
  const long long began = clock64();
  while (clock64() - began < cycles) {
  }
}

void Require(cudaError_t result) {
  if (result == cudaSuccess) return;
  fprintf(stderr, "launches: %s\n", cudaGetErrorString(result));
  exit(1);
}

struct Lane {
  Lane() {
    Require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    Require(cudaMalloc(&data, 4096));
  }

  void Launch(long count) const {
    for (long i = 0; i < count; ++i) Increment<<<1, 32, 0, stream>>>(data);
    Require(cudaGetLastError());
  }

  cudaGraphExec_t Capture(int nodes) const {
    cudaGraph_t graph = nullptr;
    Require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    Launch(nodes);
    Require(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t runnable = nullptr;
    Require(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    return runnable;
  }

  void Replay(cudaGraphExec_t graph, int times) const {
    for (int i = 0; i < times; ++i) Require(cudaGraphLaunch(graph, stream));
  }

  cudaStream_t stream = nullptr;
  float* data = nullptr;
};

void Known(const Lane& lane) {
  const Lane other;
  nvtxRangePushA("streams");
  Require(cudaMemsetAsync(lane.data, 0, 4096, lane.stream));
  std::thread worker([&] { other.Launch(300); });
  lane.Launch(700);
  worker.join();
  nvtxRangePop();
  lane.Replay(lane.Capture(25), 4);
  Increment<<<0, 32, 0, lane.stream>>>(lane.data);
  if (cudaGetLastError() == cudaSuccess) Require(cudaErrorUnknown);
  Require(cudaDeviceSynchronize());
  // Long enough for the recorder to probe an idle CUPTI, which it must not take for a takeover.
  std::this_thread::sleep_for(std::chrono::seconds(5));
  lane.Launch(1);
  float sum = 0;
  Require(cudaMemcpyAsync(&sum, lane.data, sizeof sum, cudaMemcpyDeviceToHost, lane.stream));
  Require(cudaDeviceSynchronize());
  if (sum != 801) Require(cudaErrorUnknown);
  puts(R"({"launched": 1001, "graph_nodes": 100})");
}

// The median of several rounds, each of which runs `kernels`.
template <typename Round>
void Time(long kernels, Round round) {
  std::vector<double> nanoseconds;
  for (int i = 0; i < 15; ++i) {
    const auto began = std::chrono::steady_clock::now();
    round();
    Require(cudaDeviceSynchronize());
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - began;
    nanoseconds.push_back(took.count() / kernels);
  }
  std::sort(nanoseconds.begin(), nanoseconds.end());
  printf("{\"ns\": %.1f, \"kernels\": %ld}\n", nanoseconds[7], 15 * kernels);
}

void Soak(const Lane& lane) {
  const cudaGraphExec_t graph = lane.Capture(kGraphNodes);
  for (int round = 0; round < 1500; ++round) {
    lane.Replay(graph, 10);
    Require(cudaDeviceSynchronize());
  }
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  Require(cudaMemGetInfo(&free_bytes, &total_bytes));
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  long host_kib = 0;
  status >> host_kib;
  printf("{\"kernels\": %d, \"host_mib\": %ld, \"gpu_mib\": %zu}\n", 15000 * kGraphNodes,
         host_kib >> 10, (total_bytes - free_bytes) >> 20);
}

void Hang(const Lane& lane) {
  // Loading a kernel waits for the device, so both are run once first.
  Stall<<<1, 1, 0, lane.stream>>>(1);
  lane.Launch(10);
  Stall<<<1, 1, 0, lane.stream>>>(30'000'000'000);
  lane.Launch(3);
  puts(R"({"outstanding": 4})");
  fflush(stdout);
  Require(cudaDeviceSynchronize());
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  const Lane lane;
  if (mode == "known") {
    Known(lane);
  } else if (mode == "storm") {
    Time(100'000, [&] { lane.Launch(100'000); });
  } else if (mode == "graph") {
    const cudaGraphExec_t graph = lane.Capture(kGraphNodes);
    Time(50 * kGraphNodes, [&] { lane.Replay(graph, 50); });
  } else if (mode == "soak") {
    Soak(lane);
  } else if (mode == "hang") {
    Hang(lane);
  } else {
    return 2;
  }
}
