#pragma once

#include <cfenv>
#include <cstddef>
#include <memory>

namespace tollgate::platform {

/// Where a thread left off on one of its stacks. Only that thread may go back there.
class bookmark {
public:
    /// Marks the caller's place, and goes on from `next`. Returns once the thread switches back.
    /// The exceptions that are being thrown or handled stay with their stack, as do the signal mask
    /// and the floating-point environment.
    void switch_to(bookmark& next) noexcept;

private:
    friend class fiber;

    void depart(bookmark& next, void** fake_frames) noexcept;
    void arrive(void* fake_frames) const noexcept;

    void* registers_ = nullptr;

    // For the sanitizers.
    bookmark* came_from_ = nullptr;
    const void* bottom_ = nullptr;
    std::size_t size_ = 0;
    void* tsan_fiber_ = nullptr;
};

/// A further stack for the thread that makes it, with a guard below it.
class fiber {
public:
    /// Runs whenever the thread switches to start(), and says where it goes next.
    using body = bookmark&(fiber& self, void* argument) noexcept;

    /// `bytes` is 0 for a thread's default. Null if the system refuses, or cannot switch stacks.
    [[nodiscard]] static std::unique_ptr<fiber> map(std::size_t bytes, body* run,
                                                    void* argument) noexcept;

    fiber(const fiber&) = delete;
    fiber& operator=(const fiber&) = delete;

    /// On its own thread, and not during its body.
    ~fiber();

    /// Not during its body, which will begin with the caller's present signal mask and
    /// floating-point environment.
    [[nodiscard]] bookmark& start() noexcept;

    /// For its owner to keep a list.
    std::unique_ptr<fiber> next;

private:
    fiber() = default;

    static void enter() noexcept;

    bookmark start_;
    std::fenv_t arithmetic_{};
    body* run_ = nullptr;
    void* argument_ = nullptr;
    std::byte* mapping_ = nullptr;
    std::size_t mapped_ = 0;
};

}  // namespace tollgate::platform
