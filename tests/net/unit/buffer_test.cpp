#include <array>
#include <random>
#include <string>
#include <vector>

#include "buffer/input_buffer.hpp"
#include "buffer/send_queue.hpp"
#include "buffer_fixture.hpp"

namespace tactus::detail {
namespace {

class BufferTest : public BufferFixture {
 protected:
  /// Sizes of every magnitude up to 128 KiB, from a small alphabet, so that pages see repeated content.
  std::string make_random_bytes() {
    std::string bytes(random() % (2U << random() % 17), 'a');
    for (char& byte : bytes) byte = static_cast<char>('a' + random() % 2);
    return bytes;
  }

  static std::string get_content(const SendQueue& queue) {
    std::vector<iovec> buffers(4096);
    std::string content;
    for (const iovec& buffer : queue.gather(buffers, SIZE_MAX)) {
      content.append(static_cast<const char*>(buffer.iov_base), buffer.iov_len);
    }
    return content;
  }

  std::minstd_rand random{1};  // NOLINT(bugprone-random-generator-seed): the test must be repeatable.
};

TEST_F(BufferTest, SendQueuesThatSharePayloadsMatchAModel) {
  std::array<SendQueue, 3> queues;
  std::array<std::string, 3> models;
  for (int step = 0; step < 1000; ++step) {
    const Payload payload{make_random_bytes()};
    for (std::size_t index = 0; index < queues.size(); ++index) {
      const auto choice = random() % 8;
      if (choice == 0) {
        const std::size_t count = random() % (models[index].size() + 1);
        queues[index].consume(count);
        models[index].erase(0, count);
      } else if (choice < 7) {
        choice == 1 ? queues[index].append(account, payload.bytes()) : queues[index].append(account, payload);
        models[index] += payload.bytes();
      }
      ASSERT_TRUE(get_content(queues[index]) == models[index]) << "step " << step;
    }
  }
}

TEST_F(BufferTest, SharedPayloadsAreCountedOnce) {
  for (const std::size_t size : {200UZ, 4000UZ}) {
    std::array<SendQueue, 30> queues;
    constexpr std::size_t message_count = 2000;
    for (std::size_t index = 0; index < message_count; ++index) {
      const Payload payload{std::string(size, static_cast<char>(index))};
      for (SendQueue& queue : queues) queue.append(account, payload);
    }
    EXPECT_GT(usage.get(), size * message_count);
    EXPECT_LT(usage.get(), 2 * size * message_count + queues.size() * 32 * kibibyte) << size;
  }
}

TEST_F(BufferTest, AQueueWhoseMemoryIsFreedStillCountsItsBytes) {
  SendQueue queue;
  queue.append(account, std::string(100'000, 'x'));
  queue.free_segments();
  EXPECT_EQ(queue.size(), 100'000U);
  EXPECT_EQ(usage.get(), 0U);
}

TEST_F(BufferTest, AnInputBufferMatchesAModelAndFollowsItsContentInSize) {
  InputBuffer buffer;
  std::string model;
  for (int step = 0; step < 2000; ++step) {
    if (random() % 2 == 0) {
      const std::string bytes = make_random_bytes();
      buffer.append(account, bytes);
      model += bytes;
    } else {
      const std::size_t count = model.size() - random() % (model.size() + 1) / (1 + random() % 100);
      buffer.consume(count);
      model.erase(0, count);
    }
    ASSERT_TRUE(buffer.view() == model) << "step " << step;
    ASSERT_LE(buffer.capacity(), std::max(16 * model.size(), 4 * kibibyte)) << "step " << step;
  }
}

}  // namespace
}  // namespace tactus::detail
