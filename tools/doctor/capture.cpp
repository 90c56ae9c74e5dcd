#include "doctor/capture.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "doctor/format.hpp"
#include "doctor/schema.hpp"
#include "platform/error.hpp"
#include "topology/text.hpp"

namespace oneside::doctor {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "oneside-doctor-capture";
constexpr size_t kMaxGpus = 128;
constexpr size_t kMaxPorts = 2048;
constexpr size_t kMaxBridges = 40;

template <class T>
concept Optional = requires(T value) {
  value.has_value();
};
template <class T>
concept Map = requires {
  typename T::mapped_type;
};
template <class T>
concept List = requires(T value) {
  value.begin();
};

template <class T>
Json write(T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return printable(value);
  } else if constexpr (std::is_enum_v<T>) {
    return spellings(value)[static_cast<int>(value)];
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (Optional<T>) {
    return value ? write(*value) : Json();
  } else if constexpr (Map<T>) {
    Json object = Json::object();
    for (auto& [key, item] : value) object[printable(key)] = write(item);
    return object;
  } else if constexpr (List<T>) {
    Json array = Json::array();
    for (auto item : value) array.push_back(write(item));
    return array;
  } else {
    Json object = Json::object();
    fields(value, [&](const char* name, auto& field) {
      Json item = write(field);
      // NOLINTNEXTLINE(readability-container-size-empty): Json's empty() is false for any string.
      if (!item.is_null() && item != "") object[name] = std::move(item);
    });
    return object;
  }
}

void expect(bool holds, const std::string& where, std::string_view what) {
  if (!holds) fail(Errc::invalid_argument, "is damaged: {} should be {}", printable(where), what);
}

template <class T>
void read(const Json& json, T& value, const std::string& where) {
  if constexpr (std::is_same_v<T, std::string>) {
    expect(json.is_string(), where, "text");
    value = printable(json.get_ref<const std::string&>());
  } else if constexpr (std::is_enum_v<T>) {
    const Strings names(std::begin(spellings(value)), std::end(spellings(value)));
    const auto found = std::ranges::find(names, json.is_string() ? json.get<std::string>() : "");
    expect(found != names.end(), where, "one of " + joined(names, ", "));
    value = static_cast<T>(found - names.begin());
  } else if constexpr (std::is_same_v<T, bool>) {
    expect(json.is_boolean(), where, "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    const double most = std::is_same_v<T, int64_t> ? 0x1p62 : 0x1p30;
    const double number = json.is_number() ? json.get<double>() : NAN;
    const bool whole = std::is_floating_point_v<T> || number == std::floor(number);
    expect(number >= -1 && number <= most && whole, where, "a number in its range");
    value = json.get<T>();
  } else if constexpr (Optional<T>) {
    read(json, value.emplace(), where);
  } else if constexpr (Map<T>) {
    expect(json.is_object(), where, "an object");
    for (const auto& [key, item] : json.items()) {
      read(item, value[printable(key)], (where + '.').append(key));
    }
  } else if constexpr (List<T>) {
    expect(json.is_array() && json.size() <= kMaxPorts, where, "a list of at most 2048");
    for (const Json& item : json) {
      typename T::value_type element{};
      read(item, element, where + "[]");
      value.insert(value.end(), std::move(element));
    }
  } else {
    expect(json.is_object(), where, "an object");
    fields(value, [&](const char* name, auto& field) {
      const auto item = json.find(name);
      if (item != json.end() && !item->is_null()) read(*item, field, where + '.' + name);
    });
  }
}

Json parse(const std::string& text) {
  if (text.empty()) fail(Errc::invalid_argument, "is empty");
  try {
    Json json = text.starts_with('{') ? Json::parse(text) : Json();
    if (json.contains("format") && json["format"] == kFormat) return json;
  } catch (const Json::parse_error& error) {
    if (error.byte >= text.size()) fail(Errc::invalid_argument, "is truncated; copy it again");
    fail(Errc::invalid_argument, "is not valid JSON near '{}'",
         printable(text.substr(error.byte - std::min<size_t>(error.byte, 20), 30)));
  } catch (const Json::out_of_range&) {
    fail(Errc::invalid_argument, "is damaged: a number in it is too large");
  }
  fail(Errc::invalid_argument,
       "is not a capture; give the JSON that `oneside doctor --capture FILE` writes, "
       "as UTF-8 text or gzipped");
}

void check_limits(const Facts& facts) {
  std::vector<Place> places = facts.topology.gpus;
  places.insert(places.end(), facts.network.adapters.begin(), facts.network.adapters.end());
  for (const Nic& nic : facts.topology.nics) places.push_back(nic.place);
  const auto too_deep = [](const Place& place) { return place.bridges.size() > kMaxBridges; };
  if (std::max(facts.topology.gpus.size(), facts.gpus.size()) > kMaxGpus ||
      std::ranges::any_of(places, too_deep)) {
    fail(Errc::invalid_argument, "has more than {} GPUs, or {} bridges above a device", kMaxGpus,
         kMaxBridges);
  }
}

}  // namespace

std::string encode(Facts facts) {
  return fmt::format(
      "{{\"format\": \"{}\", \"version\": {}, \"written_by\": \"{}\", \"facts\": {}}}\n", kFormat,
      kCaptureVersion, ONESIDE_RELEASE, write(facts).dump(1));
}

Facts decode(const std::string& capture, Facts base) {
  Json json = parse(std::string(trimmed(as_utf8(capture))));
  int version = 0;
  read(json["version"], version, "version");
  if (version < 1 || version > kCaptureVersion) {
    fail(Errc::invalid_argument,
         "is a capture of version {}, and Oneside {} reads version {}; use a newer Oneside",
         version, ONESIDE_RELEASE, kCaptureVersion);
  }
  read(json["facts"], base, "facts");
  check_limits(base);
  return base;
}

std::string without_hardware_addresses(const std::string& capture) {
  std::map<std::string, size_t> numbers;
  std::string result;
  for (size_t at = 0; at < capture.size();) {
    const bool named =
        capture[at] == 'x' && at > 0 && std::isalpha(static_cast<unsigned char>(capture[at - 1]));
    result += capture[at++];
    const size_t digits = named ? capture.find_first_not_of("0123456789abcdef", at) - at : 0;
    if (digits != 12 && digits != 16) continue;
    const size_t number = numbers.emplace(capture.substr(at, digits), numbers.size()).first->second;
    result += fmt::format("{:0{}x}", number, digits);
    at += digits;
  }
  return result;
}

}  // namespace oneside::doctor
