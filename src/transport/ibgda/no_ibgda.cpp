#include "transport/ibgda/ibgda.hpp"

namespace oneside::network {

NicState open_ibgda(Bootstrap&, const TransportConfig&, const KernelAccess&,
                    std::unique_ptr<Transport>&) {
  fail(Errc::unsupported,
       "Oneside was built without libmlx5's headers; install libibverbs-dev, and build it again");
}

}  // namespace oneside::network
