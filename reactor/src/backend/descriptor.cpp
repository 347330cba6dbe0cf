#include <unistd.h>

#include <tactus/reactor/descriptor.hpp>

namespace tactus {

Descriptor::~Descriptor() {
  // Linux frees the number even when close fails, so a retry could close an unrelated file.
  if (fd_ >= 0) ::close(fd_);
}

}  // namespace tactus
