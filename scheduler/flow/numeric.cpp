// How chunked loops, accumulations and scans are cut and scheduled. All three are made of join()
// and parallel_for(), and take their stealing, errors and cancellation from those.

#include <tollgate/numeric.hpp>

#include <algorithm>
#include <memory>

#include <tollgate/this_task.hpp>

#include "flow/with_workers.hpp"
#include "platform/atomic.hpp"
#include "sync/errors.hpp"

namespace tollgate::detail {
namespace {

/// Enough that threads finish together when the work is uneven, and few enough that a body can
/// afford to set something up for each. Timing the chunks, as parallel_for times its blocks, would
/// take a slow set-up for slow items, and shrink the chunks until it was all set-up.
constexpr std::uint64_t chunks_per_worker = 32;

/// Nothing interrupts a chunk. This many cheap items take about a millisecond.
constexpr std::uint64_t longest_chunk = 1 << 20;

/// An accumulation has no set-up for each chunk, and shorter ones let its threads finish together.
constexpr std::uint64_t longest_accumulated_chunk = 1 << 14;

std::uint64_t divide_up(std::uint64_t size, std::uint64_t by) noexcept {
    return size == 0 ? 0 : ((size - 1) / by) + 1;
}

/// The offsets below `size`, in chunks of `length`.
struct chunking {
    [[nodiscard]] static chunking for_workers(std::uint64_t size, std::uint64_t workers,
                                              std::uint64_t longest) noexcept {
        return {size, std::min(divide_up(size, workers * chunks_per_worker), longest)};
    }

    [[nodiscard]] std::uint64_t count() const noexcept { return divide_up(size, length); }
    [[nodiscard]] std::uint64_t start(std::uint64_t chunk) const noexcept { return chunk * length; }
    [[nodiscard]] std::uint64_t end(std::uint64_t chunk) const noexcept {
        return start(chunk) + std::min(length, size - start(chunk));
    }

    std::uint64_t size;
    std::uint64_t length;
};

/// Halves the chunks with join(). A right half that starts after its left half has ended carries on
/// with the same total, so there is one more total for each steal and not for each chunk. oneTBB's
/// parallel_reduce splits its bodies by the same rule.
class accumulation {
public:
    explicit accumulation(chunking chunks) noexcept : chunks_(chunks) {}

    void add(accumulator& total, std::uint64_t first, std::uint64_t last) {
        if (failed_.load(order::relaxed)) return;  // and that exception is on its way
        try {
            last - first == 1 ? add_chunk(total, first) : add_halves(total, first, last);
        } catch (...) {
            failed_.store(true, order::relaxed);
            throw;
        }
    }

private:
    void add_chunk(accumulator& total, std::uint64_t chunk) const {
        if (this_task::stop_requested()) throw admission_error(refusal::cancelled);
        total.add(chunks_.start(chunk), chunks_.end(chunk));
    }

    void add_halves(accumulator& total, std::uint64_t first, std::uint64_t last) {
        const std::uint64_t middle = first + ((last - first) / 2);
        atomic<bool> is_total_free;
        std::unique_ptr<accumulator> later;
        join(
            [&] {
                add(total, first, middle);
                is_total_free.store(true, order::release);  // pairs with the load below
            },
            [&] {
                if (failed_.load(order::relaxed)) return;
                if (!is_total_free.load(order::acquire)) later = total.split();
                add(later ? *later : total, middle, last);
            });
        if (later && !failed_.load(order::relaxed)) total.merge(*later);
    }

    const chunking chunks_;
    atomic<bool> failed_;
};

/// In the first pass, a chunk whose predecessors have all been scanned is scanned at once, so a
/// thread that works alone reads each item once. Any other chunk is only summed. Those sums then
/// give every chunk its start, and a second pass scans the rest.
void scan_chunks(scan_steps& steps, chunking chunks) {
    const auto scan = [&](std::size_t chunk, bool carries) {
        steps.scan(chunks.start(chunk), chunks.end(chunk), chunk, carries);
    };
    const std::size_t count = chunks.count();
    steps.make_slots(count + 1);
    atomic<std::size_t> scanned;
    parallel_for(std::size_t{0}, count, [&](std::size_t chunk) {
        if (scanned.load(order::acquire) != chunk) {  // pairs with the store below
            return steps.sum(chunks.start(chunk), chunks.end(chunk), chunk + 1);
        }
        scan(chunk, true);
        scanned.store(chunk + 1, order::release);
    });
    const std::size_t rest = scanned.load(order::relaxed);
    for (std::size_t chunk = rest; chunk < count; ++chunk) steps.carry(chunk);
    parallel_for(rest, count, [&](std::size_t chunk) { scan(chunk, false); });
}

}  // namespace

void for_each_chunk(std::uint64_t size, std::optional<std::int64_t> chunk_size,
                    function_ref<void(std::uint64_t, std::uint64_t)> f) {
    if (chunk_size) in_range("the size of a chunk", *chunk_size, 1, INT64_MAX);
    if (size == 0) return;
    with_workers([&](std::uint64_t workers) {
        const chunking chunks = chunk_size ? chunking{size, static_cast<std::uint64_t>(*chunk_size)}
                                           : chunking::for_workers(size, workers, longest_chunk);
        parallel_for(std::uint64_t{0}, chunks.count(),
                     [&](std::uint64_t chunk) { f(chunks.start(chunk), chunks.end(chunk)); });
    });
}

void accumulate_into(accumulator& total, std::uint64_t size) {
    if (size == 0) return;
    with_workers([&](std::uint64_t workers) {
        const chunking chunks = chunking::for_workers(size, workers, longest_accumulated_chunk);
        accumulation(chunks).add(total, 0, chunks.count());
    });
}

void run_scan(scan_steps& steps, std::size_t size) {
    if (size == 0) return;
    with_workers([&](std::uint64_t workers) {
        scan_chunks(steps, chunking::for_workers(size, workers, longest_chunk));
    });
}

}  // namespace tollgate::detail
