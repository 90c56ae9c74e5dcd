#include "api/cufile/status.hpp"

#include "io/limits.hpp"
#include "platform/log.hpp"

namespace oneside::cufile {

void throw_status(CUfileOpError status) {
  throw io::Failure(status, cufileop_status_error(status));
}

int number_of(const char* call, const io::Failure& failure) {
  io::failure_of([&] {
    if (io::limits().debug) say(fmt::format("{}: {}", call, failure.what()));
  });
  return failure.cuda_result() != 0 ? CU_FILE_CUDA_DRIVER_ERROR : failure.number();
}

CUfileError_t status_of(const char* call, const std::optional<io::Failure>& failure) {
  if (!failure) return {CU_FILE_SUCCESS, CUDA_SUCCESS};
  const int number = number_of(call, *failure);
  return {IS_CUFILE_ERR(number) ? static_cast<CUfileOpError>(number) : CU_FILE_INTERNAL_ERROR,
          static_cast<CUresult>(failure->cuda_result())};
}

ssize_t result_of(const char* call, const io::IoResult& outcome) {
  if (!outcome.failure) return static_cast<ssize_t>(outcome.bytes);
  const int number = number_of(call, *outcome.failure);
  errno = IS_CUFILE_ERR(number) ? EINVAL : number;
  return IS_CUFILE_ERR(number) && number != CU_FILE_INVALID_VALUE ? -number : -1;
}

}  // namespace oneside::cufile
