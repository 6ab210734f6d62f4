#pragma once

#include <tollgate/detail/function_ref.hpp>

#include "sync/list.hpp"

namespace tollgate::detail {

/// A place in the process's list of pools, gates and named groups, which is how a dump finds them.
///
/// A visitor *pins* one object at a time and looks at it with no lock held, and end() waits for the
/// pin. Lending the visitor a shared_ptr was rejected: it could become the last owner, and destroy
/// a user's strategy on another thread after the user thought it gone.
class basic_listing {
public:
    basic_listing(const basic_listing&) = delete;
    basic_listing& operator=(const basic_listing&) = delete;

    /// When it returns, no other thread is looking at the object or will.
    void end() noexcept {
        if (shard_ != nullptr) unlink();
    }

    struct shard;
    struct visitor;

protected:
    basic_listing() = default;
    ~basic_listing() { end(); }

    void link(const void* kind, void* object) noexcept;
    static void visit(const void* kind, function_ref<void(void*)> look);

private:
    void unlink() noexcept;
    [[nodiscard]] bool is_pinned_by_others() noexcept;

    shard* shard_ = nullptr;
    const void* kind_ = nullptr;
    void* object_ = nullptr;
    links<basic_listing> in_shard_;
};

/// Make it the last member of a `T`, so that it ends before the others do.
template <class T>
class listing final : public basic_listing {
public:
    /// Once `object` is ready to be looked at from any thread.
    void begin(T& object) noexcept { link(&kind, &object); }

    static void for_each(function_ref<void(T&)> look) {
        visit(&kind, [&](void* object) { look(*static_cast<T*>(object)); });
    }

private:
    static inline char kind = 0;  // only its address matters
};

}  // namespace tollgate::detail
