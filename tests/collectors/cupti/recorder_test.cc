#include "collectors/cupti/recorder.h"

#include <sys/mman.h>
#include <unistd.h>

#include "absl/time/clock.h"
#include "collectors/cupti/inject/link.h"
#include "tests/collectors/cupti/support.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace tacho::cupti {
namespace {

// The program's side, with no CUPTI and no thread.
struct Producer {
  Producer(const std::filesystem::path& runtime_dir, const char* job) : ring(test::SmallRing()) {
    setenv("TACHO_RUNTIME_DIR", runtime_dir.c_str(), 1);
    setenv("TACHO_JOB", job, 1);
    EXPECT_TRUE(link.Prepare());
  }
  ~Producer() { link.CloseInChild(); }

  void Connect() {
    ring->Publish();
    EXPECT_TRUE(link.Maintain(ring->memory()));
  }

  std::unique_ptr<inject::RingWriter> ring;
  inject::Link link;
};

class RecorderTest : public testing::Test {
 protected:
  RecorderTest() { Restart({}); }

  void Restart(RecorderOptions options) {
    options.runtime_dir = dir_.path();
    options.host = "node1";
    recorder_.reset();
    recorder_ = *Recorder::Start(options, sink_);
  }

  std::vector<Answer> Flush(const char* job, absl::Duration patience = absl::Seconds(30)) {
    return recorder_->Flush(job, std::nullopt, absl::Now() + patience);
  }

  std::string AwaitRefusal() {
    for (int i = 0; i < 3000 && recorder_->Refusals().empty(); ++i) usleep(10'000);
    return recorder_->Refusals().empty() ? "" : recorder_->Refusals().back().reason;
  }

  test::TempDir dir_;
  test::VolatileSink sink_;
  std::unique_ptr<Recorder> recorder_;
};

TEST_F(RecorderTest, ItsSocketIsOpenToAllAndIsNotTakenFromALiveDaemon) {
  EXPECT_EQ(std::filesystem::status(dir_.path() / "record.sock").permissions(),
            static_cast<std::filesystem::perms>(0666));
  EXPECT_THAT(Recorder::Start({.runtime_dir = dir_.path()}, sink_),
              test::FailsWith(absl::StatusCode::kFailedPrecondition, "another tachod"));
}

TEST_F(RecorderTest, AFlushCoversAProcessThatHasAlreadyEnded) {
  {
    Producer producer(dir_.path(), "brief");
    test::AddKernel(*producer.ring, "gemm", 5);
    producer.ring->header().ended = 1;
    producer.Connect();
  }
  Flush("brief");
  const test::VolatileSink::Stored stored = sink_.Get("brief");
  EXPECT_THAT(stored.events, testing::ElementsAre("gemm #5"));
  EXPECT_EQ(stored.source.state(), v1::SOURCE_STATE_COMPLETE);
  EXPECT_EQ(stored.source.host(), "node1");
  EXPECT_EQ(stored.source.process().uid(), getuid());
  EXPECT_EQ(stored.source.process().pid(), getpid());
}

TEST_F(RecorderTest, ASilentProcessIsReportedAndItsRequestStands) {
  Producer producer(dir_.path(), "stopped");
  producer.Connect();
  while (recorder_->Processes().empty()) usleep(1000);
  const std::vector<Answer> answers = recorder_->Flush("stopped", ring::Level::kFull, absl::Now());
  ASSERT_EQ(answers.size(), 1);
  EXPECT_FALSE(answers[0].answered);
  EXPECT_EQ(producer.ring->header().request, 1);
  EXPECT_EQ(producer.ring->header().wanted_level, 3);
}

TEST_F(RecorderTest, StoresWhatTheRingsHoldWhenItStops) {
  Producer producer(dir_.path(), "long");
  producer.Connect();
  test::AddKernel(*producer.ring, "gemm", 1);
  producer.ring->Publish();
  recorder_.reset();
  EXPECT_EQ(sink_.Get("long").events.size(), 1);
  EXPECT_THAT(sink_.Get("long").pins, testing::IsEmpty());
}

TEST_F(RecorderTest, RefusesMemoryThatCouldShrink) {
  Producer producer(dir_.path(), "unsealed");
  const int fd = memfd_create("unsealed", 0);
  ASSERT_EQ(ftruncate(fd, ring::kDataOffset + ring::kMinCapacity), 0);
  producer.ring->memory().Adopt(fd);
  producer.Connect();
  EXPECT_EQ(AwaitRefusal(), "its ring is not a sealed memfd");
}

TEST_F(RecorderTest, NamesBothVersionsWhenTheyDiffer) {
  ASSERT_OK_AND_ASSIGN(const int socket, ConnectToRecorder(dir_.path()));
  const ring::Hello hello = {.version = 2};
  ASSERT_EQ(write(socket, &hello, sizeof hello), sizeof hello);
  EXPECT_THAT(AwaitRefusal(), testing::HasSubstr("speaks version 2 and this tachod version 1"));
  close(socket);
}

TEST_F(RecorderTest, RefusesProcessesPastAUsersShare) {
  Restart({.max_processes_per_user = 1});
  Producer first(dir_.path(), "first");
  first.Connect();
  ASSERT_OK_AND_ASSIGN(const int second, ConnectToRecorder(dir_.path()));
  EXPECT_THAT(AwaitRefusal(), testing::HasSubstr("too many processes"));
  close(second);
  recorder_.reset();
  EXPECT_EQ(sink_.Get("first").source.job(), "first");
}

}  // namespace
}  // namespace tacho::cupti
