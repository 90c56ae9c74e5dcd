#include "bootstrap/status.hpp"

#include "bootstrap/pe_list.hpp"

namespace oneside {

Error rank_taken(int pe) {
  return {Errc::invalid_argument,
          fmt::format("two processes claim to be PE {} of this job; give each process its own rank",
                      pe)};
}

Error counts_differ(int pe, int n_pes, int other_pe, int other_n_pes) {
  return {Errc::invalid_argument,
          fmt::format("PE {} was told that the job has {} PEs, and PE {} that it has {}; give "
                      "every PE the same count",
                      pe, n_pes, other_pe, other_n_pes)};
}

Error missing_pes(std::span<const int> pes, int n_pes, Seconds timeout, std::string_view hint) {
  return {Errc::timeout,
          fmt::format("{} of {} did not call init within {:g} s{}; every PE must call it, and "
                      "ONESIDE_INIT_TIMEOUT allows more time",
                      name_pes(pes), n_pes, timeout.count(), hint)};
}

Error missing_ranks(int n_pes, Seconds timeout) {
  return {Errc::timeout,
          fmt::format("some of the {} ranks did not call init within {:g} s; every one must, and "
                      "ONESIDE_INIT_TIMEOUT allows more time",
                      n_pes, timeout.count())};
}

}  // namespace oneside
