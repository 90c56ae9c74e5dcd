#include "io/failure.hpp"

#include <system_error>

namespace oneside::io {

Failure Failure::of_system(int number, std::string_view action) {
  return {number, fmt::format("cannot {}: {}", action, std::generic_category().message(number))};
}

Failure Failure::current() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const Error& error) {
    if (error.code() == Errc::invalid_argument) return {EINVAL, error.what()};
    return {error.code() == Errc::no_memory ? ENOMEM : EIO, error.what()};
  } catch (const std::system_error& error) {
    return {error.code().value(), error.what()};
  } catch (const std::bad_alloc&) {
    return of_system(ENOMEM, "allocate memory");
  } catch (const std::exception& error) {
    return {EIO, error.what()};
  }
}

}  // namespace oneside::io
