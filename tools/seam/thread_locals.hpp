#pragma once

#include <cxxabi.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>

namespace model {

/// The threads of the model checker and of the simulator are fibers of one real thread. This gives
/// each its own copy of the program's thread_local variables, by swapping the block that holds
/// them. It does the same for the C++ runtime's record of exceptions, since a thread may be
/// preempted as it unwinds or in a handler.
template <std::size_t MostThreads>
class thread_locals {
public:
    thread_locals() {
        dl_iterate_phdr(find_block, &live_);
        if (live_.size() > initial_.size()) throw std::length_error("too many thread_locals");
        std::ranges::copy(live_, initial_.begin());
    }

    void start(int thread) noexcept {
        switch_to(thread);
        std::copy_n(initial_.begin(), live_.size(), live_.begin());
        *live_exceptions_ = {};
    }

    void switch_to(int thread) noexcept {
        const auto next = static_cast<std::size_t>(thread);
        if (next == owner_) return;
        std::ranges::copy(live_, saved_[owner_].begin());
        std::copy_n(saved_[next].begin(), live_.size(), live_.begin());
        saved_exceptions_[owner_] = std::exchange(*live_exceptions_, saved_exceptions_[next]);
        owner_ = next;
    }

    [[nodiscard]] bool contains(const void* address) const noexcept {
        const auto first = reinterpret_cast<std::uintptr_t>(live_.data());
        return reinterpret_cast<std::uintptr_t>(address) - first < live_.size();
    }

private:
    using copy = std::array<std::byte, 1024>;

    /// The Itanium ABI's __cxa_eh_globals.
    struct exceptions {
        void* caught;
        unsigned uncaught;
    };

    /// The first module listed is the program itself.
    static int find_block(dl_phdr_info* module, std::size_t /*size*/, void* block) {
        for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
            if (segment.p_type != PT_TLS) continue;
            *static_cast<std::span<std::byte>*>(block) = {
                static_cast<std::byte*>(module->dlpi_tls_data), segment.p_memsz};
        }
        return 1;
    }

    std::span<std::byte> live_;
    copy initial_{};
    std::array<copy, MostThreads> saved_{};
    exceptions* live_exceptions_ = reinterpret_cast<exceptions*>(abi::__cxa_get_globals());
    std::array<exceptions, MostThreads> saved_exceptions_{};
    std::size_t owner_ = 0;
};

}  // namespace model
