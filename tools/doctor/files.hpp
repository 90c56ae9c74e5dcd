#pragma once

#include <string>

// The files that a user names on the command line. "-" is standard input or output. Errors are
// Errc::invalid_argument; those of a reader continue the file's name: "is empty".

namespace oneside::doctor {

/// `bytes`, unpacked if they are gzip's. Throws if they are damaged or unpack to more than `limit`.
std::string unpacked(const std::string& bytes, size_t limit);

/// The content of a file or a pipe, unpacked.
std::string read_input(const std::string& path, size_t limit);

/// Replaces `path` in one step, or leaves it as it was. A name that ends in .gz is packed.
void write_output(const std::string& path, const std::string& content);

}  // namespace oneside::doctor
