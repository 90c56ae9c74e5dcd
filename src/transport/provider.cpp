#include "transport/provider.hpp"

#include "platform/error.hpp"

namespace oneside::network {

#define ONESIDE_PROVIDER(name) Provider name##_provider();
#include "providers.inc"
#undef ONESIDE_PROVIDER

std::vector<Provider> candidate_providers(const Settings& settings) {
  std::vector<Provider> all{
#define ONESIDE_PROVIDER(name) name##_provider(),
#include "providers.inc"
#undef ONESIDE_PROVIDER
  };
  const std::string wanted = normalised(settings.transport);
  if (wanted == "auto") return all;
  std::string names = "auto";
  for (const Provider& provider : all) {
    if (provider.name == wanted) return {provider};
    names += fmt::format("{} {}", &provider == &all.back() ? " or" : ",", provider.name);
  }
  fail(Errc::invalid_argument, "ONESIDE_TRANSPORT: '{}' is not a valid transport; choose {}",
       settings.transport, names);
}

Provider fallback_provider() { return candidate_providers({}).back(); }

}  // namespace oneside::network
