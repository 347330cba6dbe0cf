#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <string_view>

namespace kv {

/// SipHash-1-3 under a random key, so that a client cannot choose strings that collide.
struct SecretHash {
  std::uint64_t key0 = generate_key_word();
  std::uint64_t key1 = generate_key_word();

  std::size_t operator()(std::string_view text) const noexcept {
    std::uint64_t a = key0 ^ 0x736f6d6570736575U;
    std::uint64_t b = key1 ^ 0x646f72616e646f6dU;
    std::uint64_t c = key0 ^ 0x6c7967656e657261U;
    std::uint64_t d = key1 ^ 0x7465646279746573U;
    const auto absorb = [&](std::uint64_t word) {
      d ^= word;
      a += b;
      c += d;
      b = std::rotl(b, 13) ^ a;
      d = std::rotl(d, 16) ^ c;
      a = std::rotl(a, 32) + d;
      c += b;
      b = std::rotl(b, 17) ^ c;
      d = std::rotl(d, 21) ^ a;
      c = std::rotl(c, 32);
      a ^= word;
    };

    std::uint64_t last = std::uint64_t{text.size()} << 56U;
    for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
      std::memcpy(&word, text.data(), sizeof word);
      absorb(word);
    }
    for (std::size_t i = 0; i < text.size(); ++i) last |= std::uint64_t{static_cast<unsigned char>(text[i])} << 8 * i;
    absorb(last);
    c ^= 0xffU;
    for (int i = 0; i < 3; ++i) absorb(0);
    return a ^ b ^ c ^ d;
  }

  static std::uint64_t generate_key_word() {
    std::random_device source;
    return std::uniform_int_distribution<std::uint64_t>{}(source);
  }
};

}  // namespace kv
