#pragma once

#include <memory_resource>
#include <unordered_map>

namespace rdmascope {

/// A hash map whose entries lie side by side, and not all over the heap, so that they need little of the processor's
/// cache. It is for small entries that are looked up for each packet.
template <typename Key, typename Value>
class DenseMap : private std::pmr::unsynchronized_pool_resource, public std::pmr::unordered_map<Key, Value> {
public:
    DenseMap() : std::pmr::unordered_map<Key, Value>{static_cast<std::pmr::memory_resource*>(this)} {}
};

}  // namespace rdmascope
