#pragma once

#include <cufile.h>

#include <cstring>

#include "io/transfer.hpp"

// Where failures become cuFile's statuses. A Failure's number may be a CUfileOpError, as those lie
// above every errno.

namespace oneside::cufile {

[[noreturn]] void throw_status(CUfileOpError status);
inline void require(bool condition, CUfileOpError status = CU_FILE_INVALID_VALUE) {
  if (!condition) throw_status(status);
}

/// C lets a program put any number in an enumeration, so its bits are read and not its value.
template <class Enumeration>
unsigned bits_of(const Enumeration& value) {
  unsigned bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

/// An errno or a CUfileOpError. Under ONESIDE_DEBUG this also prints the failure.
int number_of(const char* call, const io::Failure& failure);

CUfileError_t status_of(const char* call, const std::optional<io::Failure>& failure);

/// What a read or a write returns. It sets errno too; as in cuFile, a bad argument is -1 and
/// EINVAL.
ssize_t result_of(const char* call, const io::IoResult& outcome);

/// Runs `body` for a call that returns a status.
template <class Body>
CUfileError_t to_status(const char* call, Body body) noexcept {
  return status_of(call, io::failure_of(body));
}

}  // namespace oneside::cufile
