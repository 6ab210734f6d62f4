// The last part of a dump: what looks wrong, and what to do about it.

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>
#include <string>

#include "inspect/narrator.hpp"
#include "inspect/text.hpp"
#include "inspect/wait_graph.hpp"

namespace tollgate::detail {
namespace {

using namespace std::chrono_literals;

/// A permit is *overdue* once it has been held this many times as long as 99 in 100 others were.
constexpr int overdue_factor = 10;

/// Nor is it overdue sooner than this, since a busy machine can stall any thread for a while.
constexpr std::chrono::nanoseconds least_overdue = 100ms;

/// With nothing to compare it with, a hold is worth a remark after this long.
constexpr std::chrono::nanoseconds long_hold = 1s;

constexpr std::size_t most_of_a_kind = 3;
constexpr std::size_t most_cycle_steps = 8;

class diagnosis {
public:
    diagnosis(const survey& now, const narrator& words) : now_(now), words_(words) {}

    std::vector<std::string> findings() && {
        report(find_cycles(now_), &diagnosis::cycle);
        report(now_.limiters, &diagnosis::jammed);
        report(now_.pools, &diagnosis::out_of_threads);
        report(now_.limiters, &diagnosis::overdue_permit);
        report(now_.limiters, &diagnosis::at_zero);
        report(now_.limiters, &diagnosis::bottleneck);
        report(now_.limiters, &diagnosis::untracked);
        return std::move(found_);
    }

private:
    using finding = std::optional<std::string>;

    template <class Object>
    void report(const std::vector<Object>& objects, finding (diagnosis::*examine)(const Object&)) {
        std::size_t count = 0;
        for (const Object& each : objects) {
            finding text = (this->*examine)(each);
            if (text && ++count <= most_of_a_kind) found_.push_back(std::move(*text));
        }
        if (count > most_of_a_kind) {
            found_.back() +=
                "\nThere are " + std::to_string(count - most_of_a_kind) + " more like this.";
        }
    }

    /// A limiter gets one finding, the gravest.
    bool is_first_finding(const void* issuer) { return explained_.insert(issuer).second; }

    static std::string with_origin(std::string text, const sighting& request) {
        const std::string origin = narrator::origin_of(request);
        return origin.empty() ? text : text.append(" (").append(origin).append(")");
    }

    /// How long its permits are held, at worst, if enough have been to tell.
    static std::optional<std::chrono::nanoseconds> usual_hold(const limiter_survey& one) {
        constexpr std::size_t fewest = 3;
        if (one.figures.holds.count >= std::int64_t{fewest}) return one.figures.holds.p99;
        if (one.holders.size() >= fewest) return one.holders[one.holders.size() / 2]->request.age;
        return std::nullopt;
    }

    static bool is_overdue(std::chrono::nanoseconds age,
                           std::optional<std::chrono::nanoseconds> usual) {
        return age >= least_overdue && age / overdue_factor >= usual.value_or(0ns);
    }

    /// A healthy producer that moves each permit into a task, and waits for the next, looks the
    /// same.
    [[nodiscard]] finding waits_for_itself(const cycle_step& only) const {
        const limiter_survey* const issuer = words_.limiter_at(only.awaits->issuer);
        const std::chrono::nanoseconds age = only.awaits->request.age;
        const bool has_history = issuer != nullptr && issuer->figures.holds.count > 0;
        if (has_history ? !is_overdue(age, issuer->figures.holds.max) : age < long_hold)
            return std::nullopt;
        return "Possible deadlock: " + words_.name(only.has->who()) + " took the permits of " +
               with_origin(words_.object_of(*only.awaits), *only.has) + "\nand has waited " +
               readable_time(age) + with_origin(" for another", *only.awaits) +
               ".\nThat is a cycle, unless it has moved them to other code.";
    }

    finding cycle(const std::vector<cycle_step>& steps) {
        if (steps.size() == 1) return waits_for_itself(steps.front());
        std::string text = "Deadlock: these waits form a cycle.\n";
        for (std::size_t i = 0; i < steps.size(); ++i) {
            const auto [has, awaits] = steps[i];
            is_first_finding(awaits->issuer);
            if (i == most_cycle_steps)
                text += "  and " + std::to_string(steps.size() - i) + " more.\n";
            if (i >= most_cycle_steps) continue;
            const sighting& previous = *steps[(i + steps.size() - 1) % steps.size()].awaits;
            text += "  " + words_.name(has->who()) +
                    (previous.made_for == purpose::await_group ? " belongs to " : " holds ") +
                    with_origin(words_.object_of(previous), *has) + "\n    and waits for " +
                    with_origin(words_.object_of(*awaits), *awaits) + '\n';
        }
        return text +
               "It will not end unless one of those permits was moved to other code, or a wait is\n"
               "cancelled. Take limiters in one order, and release a permit before a wait that "
               "needs it.";
    }

    finding jammed(const limiter_survey& one) {
        if (!one.is_jammed || !is_first_finding(one.identity)) return std::nullopt;
        return "Locked: the queue of " + words_.name(one) + " stayed locked for " +
               readable_time(longest_lock) +
               ".\nA strategy may be stuck in one of its members, or a fork() may have left it "
               "locked.";
    }

    finding out_of_threads(const pool_survey& one) {
        const scheduler_stats& figures = one.figures;
        const std::string state = counted(figures.blocked, "thread") + " blocked, and " +
                                  counted(figures.queued, "task") + " queued.\n";
        if (one.was_refused_a_thread) {
            return "Out of threads: the system refused one to " + words_.name(one) + ". It has " +
                   state +
                   "Raise the process's limit on threads or memory, or put a limiter before what "
                   "blocks.";
        }
        const bool is_at_cap = figures.threads - one.workers >= one.spares;
        const bool is_short =
            figures.blocked > 0 && figures.threads - figures.blocked < one.workers;
        if (!is_at_cap || !is_short || (one.spares == 0 && figures.queued == 0))
            return std::nullopt;
        return "Out of threads: " + words_.name(one) + " has reached its cap of " +
               counted(one.spares, "spare") + ", with " + state +
               "Put a limiter before what blocks, make it a coroutine, or raise .spares.";
    }

    finding overdue_permit(const limiter_survey& one) {
        const std::optional<std::chrono::nanoseconds> usual = usual_hold(one);
        const auto is_suspect = [&](const sighting* each) {
            const std::chrono::nanoseconds age = each->request.age;
            if (each->is_task() && words_.wait_of(each->who()) != nullptr)
                return false;  // it says why
            if (usual) return is_overdue(age, usual);
            return words_.has_ended(each->who()) ? age >= least_overdue
                                                 : age >= long_hold && one.figures.waiting > 0;
        };
        const auto first = std::ranges::find_if(one.holders, is_suspect);
        if (first == one.holders.end() || !is_first_finding(one.identity)) return std::nullopt;

        const sighting& oldest = **first;
        std::string text = "Long hold: " + with_origin(words_.name(oldest.who()), oldest) +
                           " has held a permit of " + words_.name(one) + "\nfor " +
                           readable_time(oldest.request.age);
        text += usual ? ", far longer than the rest, which take up to " +
                            readable_time(std::max<std::chrono::nanoseconds>(*usual, 1us)) + '.'
                      : ".";
        if (const auto others = std::ranges::count_if(one.holders, is_suspect) - 1; others > 0) {
            text += " The same goes for " + counted(others, "other holder") + '.';
        }
        if (words_.has_ended(oldest.who())) {
            return text + "\nThat task has ended, so the permit has probably leaked.";
        }
        return text + (oldest.is_task()
                           ? "\nThe task may be stuck."
                           : "\nIts holder may be stuck, or the permit may have leaked.");
    }

    finding at_zero(const limiter_survey& one) {
        if (one.figures.limit != 0 || one.figures.waiting == 0 || !is_first_finding(one.identity)) {
            return std::nullopt;
        }
        return "Paused: " + words_.name(one) + " has a limit of 0, and " +
               counted(one.figures.waiting, "waiter") + ". Nothing is admitted until set_limit().";
    }

    /// A full stage backs up the ones before it, whose holders then wait for it. So the one to
    /// blame has waiters, and holders that do not wait for another limiter.
    finding bottleneck(const limiter_survey& one) {
        const auto is_held_up = [&](const sighting* holder) {
            const sighting* const wait = words_.wait_of(holder->who());
            return wait != nullptr && wait->issuer != one.identity;
        };
        const auto held_up =
            static_cast<std::size_t>(std::ranges::count_if(one.holders, is_held_up));
        if (one.waiters.empty() || 2 * held_up >= one.holders.size() ||
            !is_first_finding(one.identity)) {
            return std::nullopt;
        }
        std::string text = "Bottleneck: " + words_.name(one) + " has " +
                           counted(std::ssize(one.waiters), "waiter") +
                           ", and its holders are not held up elsewhere.";
        if (one.figures.holds.count > 0) {
            text += "\nA permit is usually held for " + readable_time(one.figures.holds.p50) +
                    ", after a wait of " + readable_time(one.figures.waits.p50) + '.';
        }
        const auto is_queued = [](const sighting* each) { return each->now == stage::queued; };
        if (std::ranges::all_of(one.holders, is_queued)) {
            return text + "\nNone of them has started, so it is the pool that is short of threads.";
        }
        return text + "\nIf that is not meant, raise its limit or shorten the work under it.";
    }

    finding untracked(const limiter_survey& one) {
        if (one.figures.waiting == 0 || !one.waiters.empty() || !one.name.empty())
            return std::nullopt;
        return "Unknown: " + words_.name(one) + " has " + counted(one.figures.waiting, "waiter") +
               ", but does not keep track of who they are or who holds it.\n"
               "Give it a name, or run the program with TOLLGATE_DEBUG=1.";
    }

    const survey& now_;
    const narrator& words_;
    std::vector<std::string> found_;
    std::set<const void*> explained_;
};

}  // namespace

std::vector<std::string> diagnose(const survey& now, const narrator& words) {
    return diagnosis(now, words).findings();
}

}  // namespace tollgate::detail
