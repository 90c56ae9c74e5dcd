#pragma once

#include <string>

// The files that a user names on the command line. "-" is standard input or output. Errors are
// Errc::invalid_argument; those of a reader continue the file's name: "is empty".

namespace oneside::doctor {

/// `bytes`, decompressed if they are gzipped. Throws if they are damaged or grow past `limit`.
std::string decompressed(const std::string& bytes, size_t limit);

/// The content of a file or a pipe, decompressed.
std::string read_input(const std::string& path, size_t limit);

/// Replaces `path` in one step, or leaves it as it was. A name that ends in .gz is gzipped.
void write_output(const std::string& path, const std::string& content);

}  // namespace oneside::doctor
