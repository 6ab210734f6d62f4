#include "sync/listing.hpp"

#include <pthread.h>

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>

#include "platform/address_hash.hpp"
#include "platform/thread.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

struct alignas(cache_line) basic_listing::shard {
    spin_lock lock;
    list_ends<basic_listing> listed;
    const basic_listing* pinned = nullptr;
    const void* pinned_by = nullptr;
};

namespace {

// A recursion may make a limiter at every node, so each thread keeps to a shard.
constexpr int shard_bits = 6;
constinit std::array<basic_listing::shard, std::size_t{1} << shard_bits> shards;

constinit spin_lock visitors_turn;

// A child of fork() keeps the lists, and has none of the threads that were visiting them.
[[gnu::constructor(101)]] void keep_listings_across_fork() noexcept {
    pthread_atfork(
        [] {
            for (basic_listing::shard& each : shards) each.lock.lock();
        },
        [] {
            for (basic_listing::shard& each : shards) each.lock.unlock();
        },
        [] {
            visitors_turn.unlock();
            for (basic_listing::shard& each : shards) {
                each.pinned = nullptr;
                each.lock.unlock();
            }
        });
}

}  // namespace

void basic_listing::link(const void* kind, void* object) noexcept {
    shard_ = &shards[platform::hash_of(platform::thread_identity(), shard_bits)];
    kind_ = kind;
    object_ = object;
    const std::lock_guard guard(shard_->lock);
    list_of<basic_listing, &basic_listing::in_shard_>::push_back(shard_->listed, *this);
}

void basic_listing::unlink() noexcept {
    std::unique_lock guard(shard_->lock);
    // Whoever unlocks a gate's queue serves it, so a visitor may itself drop the last reference.
    for (backoff spinning;
         shard_->pinned == this && shard_->pinned_by != platform::thread_identity();) {
        guard.unlock();
        spinning.wait();
        guard.lock();
    }
    if (shard_->pinned == this) shard_->pinned = nullptr;
    list_of<basic_listing, &basic_listing::in_shard_>::remove(shard_->listed, *this);
    shard_ = nullptr;
}

void basic_listing::visit(const void* kind, function_ref<void(void*)> look) {
    const auto unpin = [](shard* part) {
        const std::lock_guard guard(part->lock);
        part->pinned = nullptr;
    };
    const std::lock_guard turn(visitors_turn);
    for (shard& part : shards) {
        const std::unique_ptr<shard, decltype(unpin)> pin(&part);
        std::unique_lock guard(part.lock);
        // What is listed from now on is left out, or a busy thread could keep us here for ever.
        for (const basic_listing* each = part.listed.last; each != nullptr;
             each = each->in_shard_.previous) {
            if (each->kind_ != kind) continue;
            part.pinned = each;
            part.pinned_by = platform::thread_identity();
            guard.unlock();
            look(each->object_);
            guard.lock();
            if (part.pinned == nullptr) break;  // see unlink()
        }
    }
}

}  // namespace tollgate::detail
