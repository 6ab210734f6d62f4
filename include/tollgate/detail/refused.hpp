#pragma once

#include <algorithm>
#include <cstddef>

namespace tollgate::detail {

template <std::size_t Size>
struct advice {
    // NOLINTBEGIN(*-avoid-c-arrays): a compiler prints only these as text
    constexpr advice(const char (&literal)[Size]) noexcept { std::copy_n(literal, Size, text); }

    char text[Size]{};
    // NOLINTEND(*-avoid-c-arrays)
};

template <advice>
struct mistake {};

}  // namespace tollgate::detail

/// Declares an overload that catches a common mistake, so that the compiler's first error says
/// `fix`. It is deleted, where a static_assert would make a requires-expression say that the call
/// compiles. clang prints the reason for a deletion, and g++ prints the return type.
#if defined(__clang__) && __clang_major__ >= 19
#define TOLLGATE_REFUSED(fix, ...)                                   \
    void __VA_ARGS__ _Pragma("clang diagnostic push")                \
        _Pragma("clang diagnostic ignored \"-Wc++26-extensions\"") = \
            delete (fix)_Pragma("clang diagnostic pop")
#else
#define TOLLGATE_REFUSED(fix, ...) tollgate::detail::mistake<fix> __VA_ARGS__ = delete
#endif
