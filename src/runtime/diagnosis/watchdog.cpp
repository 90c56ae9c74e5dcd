#include "runtime/diagnosis/watchdog.hpp"

namespace oneside {

Watchdog::Watchdog(Job& /*job*/) {}

void Watchdog::stand_down() {}

}  // namespace oneside
