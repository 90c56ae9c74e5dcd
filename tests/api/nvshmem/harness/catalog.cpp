#include "api/nvshmem/harness/catalog.hpp"

#include <fmt/core.h>

#include <map>
#include <span>

#include "api/nvshmem/harness/names.hpp"

namespace oneside::testing {
namespace {

#define ENTRY(op, type, sink, text) {Op::op, Type::type, text, sizeof(#sink) > 1},
#define EXTENDED_NAME(op, type, sink, stem, ...) ENTRY(op, type, sink, "nvshmemx_" #stem)

#define NAME(op, type, sink, stem, ...) ENTRY(op, type, sink, "nvshmem_" #stem)
constexpr Name kPlain[] = {HOST_NAMES};
constexpr Name kOrdering[] = {ORDERING_NAMES};
#undef NAME
#define NAME(op, type, sink, stem, ...) ENTRY(op, type, sink, "nvshmemx_" #stem "_on_stream")
constexpr Name kStream[] = {STREAM_NAMES};
#undef NAME
#define NAME(op, type, sink, stem, ...) ENTRY(op, type, sink, "nvshmemx_" #stem "_warp")
constexpr Name kWarp[] = {TRANSFER_NAMES COLLECTIVE_NAMES};
#undef NAME
#define NAME(op, type, sink, stem, ...) ENTRY(op, type, sink, "nvshmemx_" #stem "_block")
constexpr Name kBlock[] = {TRANSFER_NAMES COLLECTIVE_NAMES MAXLOC_NAME};
#undef NAME
#undef EXTENDED_NAME

std::vector<Name> join(std::span<const Name> first, std::span<const Name> second = {}) {
  std::vector<Name> both(first.begin(), first.end());
  for (const Name& name : second) both.push_back(name);
  return both;
}

}  // namespace

const std::vector<Name>& names(Form form) {
  static const std::vector<Name> by_form[] = {join(kPlain), join(kStream), join(kPlain),
                                              join(kWarp, kOrdering), join(kBlock, kOrdering)};
  return by_form[static_cast<int>(form)];
}

const Name* find_name(Form form, Op op, Type type) {
  static const auto index = [] {
    std::map<std::pair<Form, int>, const Name*> all;
    for (const Form each : {Form::host, Form::stream, Form::thread, Form::warp, Form::block}) {
      for (const Name& name : names(each)) all[{each, key(name.op, name.type)}] = &name;
    }
    return all;
  }();
  const auto found = index.find({form, key(op, type)});
  return found == index.end() ? nullptr : found->second;
}

std::string describe(Form form, const Call& call) {
  const Name* const name = find_name(form, call.op, call.type);
  return fmt::format("{} (count {}, dest at 16n+{}, source at 16n+{}, how {}, pe {}, team {})",
                     name == nullptr ? "a local copy" : name->text, call.count,
                     reinterpret_cast<uintptr_t>(call.dest) % 16,
                     reinterpret_cast<uintptr_t>(call.source) % 16, call.how, call.pe, call.team);
}

const char* name_of(Form form) {
  constexpr const char* texts[] = {"host", "stream", "thread", "warp", "block"};
  return texts[static_cast<int>(form)];
}

}  // namespace oneside::testing
