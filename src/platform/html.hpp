#pragma once

#include <string>
#include <string_view>

namespace oneside {

/// `text` for an HTML element or a quoted attribute.
inline std::string escape_html(std::string_view text) {
  constexpr std::string_view kSpecial = "<>&\"'";
  std::string escaped;
  for (const char c : text) {
    if (kSpecial.find(c) == kSpecial.npos) {
      escaped += c;
    } else {
      escaped.append("&#").append(std::to_string(c)) += ';';
    }
  }
  return escaped;
}

}  // namespace oneside
