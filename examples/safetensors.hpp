// The table at the head of a safetensors file: eight bytes of length, then that much JSON.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

struct Tensor {
  std::string name;
  std::string type;
  std::vector<size_t> shape;
  size_t begin;  ///< From the start of the data.
  size_t end;
};

struct Safetensors {
  size_t data_offset;  ///< Where the data starts in the file.
  size_t data_bytes;
  std::vector<Tensor> tensors;  ///< In the order of their data.
};

inline Safetensors read_table(const std::string& path) {
  constexpr uint64_t kLongestTable = 100'000'000;  // The format's own limit.
  const size_t file_bytes = std::filesystem::file_size(path);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("it cannot be opened for reading");
  uint64_t length = 0;
  if (!file.read(reinterpret_cast<char*>(&length), sizeof length) ||
      length > std::min(kLongestTable, file_bytes - sizeof length)) {
    throw std::runtime_error("it is not a valid safetensors file, or is truncated");
  }
  std::string text(length, ' ');
  file.read(text.data(), static_cast<std::streamsize>(length));

  Safetensors table{sizeof length + length, file_bytes - sizeof length - length, {}};
  const auto entries = nlohmann::json::parse(text);
  for (const auto& [name, entry] : entries.items()) {
    if (name == "__metadata__") continue;
    const auto& offsets = entry.at("data_offsets");
    const Tensor tensor{name, entry.at("dtype"), entry.at("shape"), offsets.at(0), offsets.at(1)};
    if (tensor.begin > tensor.end || tensor.end > table.data_bytes) {
      throw std::runtime_error("its tensor " + name + " lies outside it; is it truncated?");
    }
    table.tensors.push_back(tensor);
  }
  std::sort(table.tensors.begin(), table.tensors.end(),
            [](const Tensor& a, const Tensor& b) { return a.begin < b.begin; });
  return table;
}
