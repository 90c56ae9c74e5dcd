// Writes a field of numbers as a PNG image, uncompressed, so that the examples need no library.
#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

namespace png {

inline std::string big_endian(uint32_t value) {
  return {char(value >> 24), char(value >> 16), char(value >> 8), char(value)};
}

inline std::string chunk(const std::string& kind, const std::string& data) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : kind + data) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320 : 0);
  }
  return big_endian(data.size()) + kind + data + big_endian(~crc);
}

/// 256 colours, from cold blue through white to hot red.
inline std::string palette() {
  constexpr int stops[][3] = {
      {8, 40, 100}, {70, 150, 200}, {248, 246, 240}, {235, 120, 60}, {120, 0, 30}};
  std::string colours;
  for (int level = 0; level < 256; ++level) {
    const int *from = stops[level / 64], *to = stops[level / 64 + 1];
    for (int c = 0; c < 3; ++c) colours += char(from[c] + (to[c] - from[c]) * (level % 64) / 64);
  }
  return colours;
}

/// Draws `size` x `size` values from 0 to 1, whose rows start `pitch` apart. A row is one block of
/// the deflate format, so `size` is below 65,535. Returns whether the file was written.
inline bool write(const std::string& path, const float* values, int size, size_t pitch) {
  using namespace std::string_literals;
  std::ofstream file(path, std::ios::binary);
  file << "\x89PNG\r\n\x1A\n"
       << chunk("IHDR", big_endian(size) + big_endian(size) + "\x08\x03\0\0\0"s)
       << chunk("PLTE", palette()) << chunk("IDAT", "\x78\x01");
  uint32_t sum = 1, sum_of_sums = 0;  // Adler-32.
  for (int y = 0; y < size; ++y) {
    std::string row(size + 1, '\0');  // The first byte says that the row is not filtered.
    for (int x = 0; x < size; ++x) {
      row[x + 1] = char(std::clamp(int(values[y * pitch + x] * 256), 0, 255));
    }
    for (const unsigned char byte : row) {
      sum = (sum + byte) % 65521;
      sum_of_sums = (sum_of_sums + sum) % 65521;
    }
    const size_t n = row.size();
    const std::string head{char(y == size - 1), char(n), char(n >> 8), char(~n), char(~n >> 8)};
    file << chunk("IDAT", head + row);
  }
  file << chunk("IDAT", big_endian(sum_of_sums << 16 | sum)) << chunk("IEND", "");
  file.close();
  return file.good();
}

}  // namespace png
