#pragma once

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "errors.hpp"

namespace soft_nic {

/// One ioctl on a device file. Structures may be shorter or longer than those of the headers that
/// this was built with, as between any library and kernel.
class Command {
 public:
  explicit Command(ib_uverbs_ioctl_hdr& header) : header_(header) {}

  bool is(uint16_t object, uint16_t method) const {
    return header_.object_id == object && header_.method_id == method;
  }

  /// An attribute that the library gives by value or by address.
  template <class Value>
  Value in(uint16_t id = UVERBS_ATTR_CORE_IN) const {
    const ib_uverbs_attr& attribute = require(id);
    const bool inlined = attribute.len <= sizeof attribute.data;
    Value value{};
    std::memcpy(&value, inlined ? &attribute.data : reinterpret_cast<void*>(attribute.data),
                std::min<size_t>(sizeof value, attribute.len));
    return value;
  }

  /// The size of the library's buffer for an output; 0 if it wants none.
  size_t room(uint16_t id) const {
    const ib_uverbs_attr* const attribute = find(id);
    return attribute == nullptr ? 0 : attribute->len;
  }

  void out_bytes(const void* value, size_t bytes, uint16_t id) const {
    ib_uverbs_attr* const attribute = find(id);
    if (attribute == nullptr) return;
    auto* const to = reinterpret_cast<void*>(attribute->data);
    std::memset(to, 0, attribute->len);
    std::memcpy(to, value, std::min<size_t>(bytes, attribute->len));
    attribute->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
  }
  template <class Value>
  void out(const Value& value, uint16_t id = UVERBS_ATTR_CORE_OUT) const {
    out_bytes(&value, sizeof value, id);
  }

  /// An object's handle or a descriptor, in either direction.
  __u64& handle(uint16_t id) const { return require(id).data; }

 private:
  ib_uverbs_attr* find(uint16_t id) const {
    ib_uverbs_attr* const end = header_.attrs + header_.num_attrs;
    auto* const found =
        std::find_if(header_.attrs, end, [&](auto& one) { return one.attr_id == id; });
    return found == end ? nullptr : found;
  }
  ib_uverbs_attr& require(uint16_t id) const {
    ib_uverbs_attr* const attribute = find(id);
    if (attribute == nullptr) throw Refusal{EINVAL};
    return *attribute;
  }

  ib_uverbs_ioctl_hdr& header_;
};

}  // namespace soft_nic
