#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <utility>

#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/reactor/remote.hpp>

namespace tactus::detail {

constexpr std::size_t cache_line_size = 64;

/// Posts in a linked list of blocks, which are reused. Senders push under the `SenderLock`. The reactor pops without
/// it, so it never delays a sender, and a burst moves nothing that is already queued.
class BlockQueue {
 public:
  BlockQueue() = default;
  BlockQueue(const BlockQueue&) = delete;
  BlockQueue& operator=(const BlockQueue&) = delete;
  ~BlockQueue() {
    while (oldest_ != nullptr) delete std::exchange(oldest_, oldest_->next);
  }

  /// Under the lock.
  void push(Post&& post, WorkToken&& token) {
    const std::size_t count = push_count_.load(std::memory_order_relaxed);
    if (count == capacity_) add_block();
    if (token) newest_->get_or_create_tokens()[count % block_size] = std::move(token);
    newest_->posts[count % block_size] = std::move(post);
    push_count_.store(count + 1, std::memory_order_release);
  }

  /// Under the lock, on the reactor's thread. Frees the unused blocks beyond `max_free_blocks`.
  void trim() noexcept {
    while (count_free_blocks() > max_free_blocks) delete remove_oldest_block();
    peak_size_ = 0;
  }

  // For any thread.

  [[nodiscard]] std::size_t get_push_count() const noexcept { return push_count_.load(std::memory_order_acquire); }

  [[nodiscard]] std::size_t size() const noexcept {
    const std::size_t pop_count = pop_count_.load(std::memory_order_acquire);
    return get_push_count() - pop_count;
  }

  // For the reactor's thread.

  [[nodiscard]] std::size_t get_pop_count() const noexcept { return pop_count_.load(std::memory_order_relaxed); }

  /// Makes the posts that have been pushed so far available to `consume_next`, and returns how many are available.
  std::size_t collect() noexcept {
    collected_count_ = get_push_count();
    const std::size_t count = collected_count_ - get_pop_count();
    peak_size_ = std::max(peak_size_, count);
    return count;
  }

  [[nodiscard]] bool has_collected() const noexcept { return get_pop_count() != collected_count_; }

  /// Whether a burst has been consumed, and has left blocks to `trim`.
  [[nodiscard]] bool needs_trim() const noexcept {
    return peak_size_ > max_free_blocks * block_size && !has_collected();
  }

  /// Removes the oldest post, and calls `visit` with it and its token before it destroys both. `visit` may push.
  template <class Visit>
  void consume_next(Visit& visit) noexcept {
    assert(has_collected());
    const std::size_t count = get_pop_count();
    if (count % block_size == 0) current_ = count == 0 ? first_ : current_->next;
    // The post need not be moved out, because its block is not reused until a post is popped from the next.
    pop_count_.store(count + 1, std::memory_order_release);
    Post& post = current_->posts[count % block_size];
    Tokens* tokens = current_->tokens.load(std::memory_order_acquire);
    const WorkToken token = tokens != nullptr ? std::move((*tokens)[count % block_size]) : WorkToken{};
    visit(post, token);
    post = {};
  }

 private:
  static constexpr std::size_t block_size = 256;
  static constexpr std::size_t max_free_blocks = 64;

  using Tokens = std::array<WorkToken, block_size>;

  struct Block {
    ~Block() { delete tokens.load(); }

    Tokens& get_or_create_tokens() {
      if (tokens == nullptr) tokens = new Tokens;
      return *tokens;
    }

    std::array<Post, block_size> posts;
    std::atomic<Tokens*> tokens{nullptr};  // Most blocks never need them.
    Block* next = nullptr;
  };

  /// A block is free once the reactor has popped a post from the next.
  [[nodiscard]] std::size_t count_free_blocks() const noexcept {
    const std::size_t pop_count = pop_count_.load(std::memory_order_acquire);
    return pop_count == 0 ? 0 : (pop_count - 1) / block_size - removed_block_count_;
  }

  Block* remove_oldest_block() noexcept {
    ++removed_block_count_;
    return std::exchange(oldest_, std::exchange(oldest_->next, nullptr));
  }

  void add_block() {
    Block* block = count_free_blocks() > 0 ? remove_oldest_block() : new Block;
    if (newest_ == nullptr) first_ = oldest_ = block;
    if (newest_ != nullptr) newest_->next = block;
    newest_ = block;
    capacity_ += block_size;
    // The block is in the reactor's cache. Without a prefetch, each post's miss would stall the next lock acquisition.
    for (const Post& post : block->posts) __builtin_prefetch(&post, 1);
  }

  alignas(cache_line_size) std::atomic<std::size_t> push_count_{0};
  std::size_t capacity_ = 0;  // The push count at which the newest block is full.
  Block* first_ = nullptr;
  Block* oldest_ = nullptr;
  Block* newest_ = nullptr;
  std::size_t removed_block_count_ = 0;

  alignas(cache_line_size) std::atomic<std::size_t> pop_count_{0};
  std::size_t collected_count_ = 0;
  std::size_t peak_size_ = 0;  // Since the last trim.
  Block* current_ = nullptr;
};

}  // namespace tactus::detail
