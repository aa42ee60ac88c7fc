// State that most connections never need, and that takes a pointer's room until one does.
#pragma once

#include <memory>

namespace rdmascope {

/// It reads as a default `Value` until it is edited. A copy is deep.
template <typename Value>
class LazyBox {
public:
    LazyBox() = default;
    LazyBox(const LazyBox& other) : value_{other.value_ ? std::make_unique<Value>(*other.value_) : nullptr} {}
    LazyBox(LazyBox&&) noexcept = default;
    LazyBox& operator=(LazyBox other) noexcept {
        value_ = std::move(other.value_);
        return *this;
    }
    ~LazyBox() = default;

    const Value& operator*() const { return value_ ? *value_ : untouched; }
    const Value* operator->() const { return &**this; }

    bool is_edited() const { return value_ != nullptr; }

    /// A reference that was read before this does not show the edit.
    Value& edit() {
        if (!value_) value_ = std::make_unique<Value>();
        return *value_;
    }

    /// For an edit that would leave a default value as it is.
    Value* if_edited() { return value_.get(); }

private:
    static inline const Value untouched{};

    std::unique_ptr<Value> value_;
};

}  // namespace rdmascope
