#include "diagnostics/pe_set.hpp"

#include <algorithm>
#include <numeric>

#include "bootstrap/credentials.hpp"

namespace oneside {

PeSet::PeSet(const Members& members) {
  if (members.size <= 0) return;
  std::vector<uint64_t> pes(members.size);
  for (int member = 0; member < members.size; ++member) pes[member] = members.pe(member);
  if (!std::ranges::is_sorted(pes)) std::ranges::sort(pes);
  size_ = pes.size();
  first_ = pes.front();
  for (const uint64_t pe : pes) stride_ = std::gcd(stride_, pe - first_);
  stride_ = std::max<uint16_t>(stride_, 1);
  places_ = (pes.back() - first_) / stride_ + 1;
  if (places_ == size_) return;
  digest_ = JobCredentials{}.sign(pes);
  for (int place = 0; place < std::min<int>(places_, kPlaces); ++place) {
    if (!std::ranges::binary_search(pes, uint64_t{first_} + uint64_t{stride_} * place))
      gaps_[place / 8] |= 1 << place % 8;
  }
}

std::optional<std::vector<int>> PeSet::list() const {
  if (places_ != size_ && places_ > kPlaces) return std::nullopt;
  std::vector<int> pes;
  for (int place = 0; place < places_; ++place) {
    if (place >= kPlaces || (gaps_[place / 8] >> place % 8 & 1) == 0)
      pes.push_back(first_ + place * stride_);
  }
  return pes;
}

}  // namespace oneside
