#include "proxy/live_proxies.hpp"

#include <pthread.h>

#include "proxy/proxy.hpp"

namespace oneside::network {
namespace {

std::mutex mutex;
/// Null while there are none. It is never destroyed at exit, when other threads may still wait.
std::vector<Proxy*>* proxies = nullptr;

bool help_all() {
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock || proxies == nullptr) return false;
  bool worked = false;
  for (Proxy* const proxy : *proxies) worked = proxy->help() || worked;
  return worked;
}

/// Runs after the program's exit handlers and the library's other destructors, which may finalize
/// or serve peers, and before the transport's library takes itself apart.
[[gnu::destructor(101)]] void halt_all() {
  if (proxies == nullptr) return;
  const std::lock_guard lock(mutex);
  for (Proxy* const proxy : *proxies) proxy->halt();
}

}  // namespace

void add_live_proxy(Proxy& proxy) {
  // A forked child has the connections' descriptors, but must leave them to its parent.
  static const int registered = ::pthread_atfork(nullptr, nullptr, [] { proxies = nullptr; });
  (void)registered;
  const std::lock_guard lock(mutex);
  if (proxies == nullptr) proxies = new std::vector<Proxy*>;
  proxies->push_back(&proxy);
  Waiter::set_helper(help_all);
}

void remove_live_proxy(const Proxy& proxy) {
  const std::lock_guard lock(mutex);
  std::erase(*proxies, &proxy);
  if (!proxies->empty()) return;
  Waiter::set_helper(nullptr);
  delete std::exchange(proxies, nullptr);
}

}  // namespace oneside::network
