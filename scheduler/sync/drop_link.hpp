#pragma once

#include <memory>
#include <utility>

namespace tollgate::detail {

/// For the destructor of a node that shares ownership of the next. A chain of any length is then
/// destroyed in a loop, by the outermost call, and not by one nested call for each node.
template <class Node>
void drop_link(std::shared_ptr<Node> next) noexcept {
    static constinit thread_local std::shared_ptr<Node>* handed_back = nullptr;
    if (next == nullptr) return;
    if (handed_back != nullptr) return handed_back->swap(next);
    handed_back = &next;
    while (next != nullptr) std::exchange(next, nullptr).reset();
    handed_back = nullptr;
}

}  // namespace tollgate::detail
