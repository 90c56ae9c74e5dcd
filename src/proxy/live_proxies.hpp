#pragma once

// The proxies of this process, whichever job they serve: a thread that waits for anything helps
// them all, and they all halt when the process exits.

namespace oneside::network {

class Proxy;

void add_live_proxy(Proxy& proxy);
/// Returns once no thread is helping it.
void remove_live_proxy(const Proxy& proxy);

}  // namespace oneside::network
