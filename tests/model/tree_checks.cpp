// Cancellation down the tree of nested groups: several threads that spread it at once, and local
// groups that join the tree only when they have to.

#include <memory>
#include <stop_token>

#include <tollgate/this_task.hpp>

#include "group_rig.hpp"

namespace tree_checks {
namespace {

using namespace model;
using tollgate::task_group;

/// An ungated root, its child and its grandchild, with a thread parked beneath them all.
class family {
public:
    /// Groups on the heap are linked as they are made, and local ones are deferred.
    explicit family(bool is_local) {
        const unexplored set_up;
        root.spawn([this, is_local] {
            nest(child, is_local, [this, is_local] {
                child->spawn([this, is_local] {
                    nest(grandchild, is_local, [this] {
                        made_.set();
                        may_end_.wait();
                    });
                });
                child->wait();
            });
        });
        made_.wait();
        await_quiescence();
    }

    void end() { may_end_.set(); }

private:
    template <class F>
    static void nest(task_group*& made, bool is_local, const F& body) {
        task_group local;
        const auto on_heap = is_local ? nullptr : std::make_unique<task_group>();
        made = is_local ? &local : on_heap.get();
        body();
    }

    group_rig rig_{{.workers = 1}};
    event made_;
    event may_end_;

public:
    task_group root{rig_.pool()};
    task_group* child = nullptr;
    task_group* grandchild = nullptr;
};

/// Whichever of them gets to the grandchild first, the other must not return ahead of it.
MODEL_CHECK(tree, it_has_spread_when_either_of_two_returns, .bound = 2, .samples = 300) {
    family groups(either());
    const auto cancel = [&] {
        groups.root.cancel();
        expect(groups.grandchild->cancelled() && groups.child->cancelled());
    };
    race(cancel, cancel);
    const unexplored tear_down;
    groups.end();
    expect(!groups.root.wait());
}

/// One of them may find that the other has linked only a part of the way up.
MODEL_CHECK(tree, two_threads_join_it_at_once, .bound = 2, .samples = 500) {
    family groups(true);
    groups.root.cancel();
    const auto ask = [&] { expect(groups.grandchild->cancelled()); };
    race(ask, ask);
    const unexplored tear_down;
    groups.end();
    expect(!groups.root.wait());
}

MODEL_CHECK(tree, joining_it_races_a_cancellation_from_above, .bound = 2, .samples = 500) {
    family groups(true);
    race([&] { groups.root.cancel(); }, [&] { static_cast<void>(groups.grandchild->cancelled()); });
    const unexplored tear_down;
    expect(groups.grandchild->cancelled() && groups.child->cancelled());
    groups.end();
    expect(!groups.root.wait());
}

MODEL_CHECK(tree, it_races_the_end_of_local_groups, .bound = 1, .samples = 500) {
    family groups(true);
    race([&] { groups.root.cancel(); }, [&] { groups.end(); });
    expect(!groups.root.wait());
}

MODEL_CHECK(tree, it_fires_the_token_of_a_local_group, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    task_group root(rig.pool());
    root.spawn([] {
        task_group nested;
        nested.spawn([](std::stop_token stop) {
            event stopped;
            const std::stop_callback on_stop(stop, [&] { stopped.set(); });
            stopped.wait();
        });
        expect(!nested.wait());
    });
    tollgate::platform::yield();  // so that the task can start
    root.cancel();
    expect(!root.wait());
}

}  // namespace
}  // namespace tree_checks
