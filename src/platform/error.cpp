#include "platform/error.hpp"

#include <cerrno>
#include <system_error>

namespace oneside {

void throw_error(Errc code, fmt::string_view format, fmt::format_args arguments) {
  throw Error(code, fmt::vformat(format, arguments));
}

void fail_errno(std::string_view action) {
  const int number = errno;
  const char* remedy = "";
  if (number == EMFILE || number == ETOOMANYREFS) remedy = "; raise `ulimit -n`";
  if (number == ENOMEM) remedy = "; free some memory or raise `ulimit -v`";
  fail(number == ENOMEM ? Errc::no_memory : Errc::system, "cannot {}: {}{}", action,
       std::generic_category().message(number), remedy);
}

}  // namespace oneside
