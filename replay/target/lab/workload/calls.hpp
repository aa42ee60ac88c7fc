// Ownership and errors for the C calls of rdma-core.
#pragma once

#include <cerrno>
#include <memory>
#include <system_error>

namespace workload {

template <auto destroy>
struct Destroyer {
    void operator()(auto* object) const { destroy(object); }
};

template <typename Object, auto destroy>
using Handle = std::unique_ptr<Object, Destroyer<destroy>>;

/// For the calls that return an error number, or something negative with errno.
inline void check(int result, const char* call) {
    if (result != 0) throw std::system_error{result > 0 ? result : errno, std::generic_category(), call};
}

template <typename Object>
Object* made(Object* object, const char* call) {
    check(object != nullptr ? 0 : -1, call);
    return object;
}

}  // namespace workload
