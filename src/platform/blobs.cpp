#include "platform/blobs.hpp"

#include <algorithm>
#include <vector>

namespace oneside {

Descriptor Blobs::write(std::span<const Blob> each) {
  std::vector<size_t> words{each.size(), (each.size() + 2) * sizeof(size_t)};
  for (const Blob blob : each) words.push_back(words.back() + blob.size());
  Descriptor file = create_memory_file("oneside-blobs", words.back());
  const Mapping memory(file, words.back());
  auto* next = reinterpret_cast<std::byte*>(memory.data());
  next = std::ranges::copy(std::as_bytes(std::span(words)), next).out;
  for (const Blob blob : each) next = std::ranges::copy(blob, next).out;
  return file;
}

Blobs::Blobs(const Descriptor& file)
    : memory_(std::make_shared<Mapping>(file, ::lseek(file.get(), 0, SEEK_END))) {}

}  // namespace oneside
