// wait() says whether close() cut the group's own work short.

#include "support/test.hpp"

namespace tollgate::test {
namespace {

/// What wait() says after a task has run `step` in its group, which is closed by then.
bool completes_after(task_group& group, const std::function<void()>& step) {
    event closed;
    group.spawn([&] {
        closed.wait();
        step();
    });
    group.close();
    closed.set();
    return group.wait();
}

POOL_TEST("wait is false once close has refused a task's child", pools::all) {
    task_group gated(pool, 4);
    CHECK_FALSE(completes_after(gated, [&] { CHECK_FALSE(gated.spawn(fail)); }));
    CHECK(gated.wait());  // it is said once

    task_group ungated(pool);
    CHECK_FALSE(completes_after(ungated, [&] { CHECK_FALSE(ungated.try_spawn(fail)); }));
}

POOL_TEST("wait is false once close has refused the child of a nested task", pools::all) {
    task_group group(pool, 4);
    CHECK_FALSE(completes_after(group, [&] {
        task_group nested;
        nested.spawn([&] { CHECK_FALSE(group.spawn(fail)); });
        CHECK(nested.wait());
    }));
}

POOL_TEST("wait is true if close refused only the task that made the group", pools::all) {
    task_group outer(pool);
    outer.spawn([] {
        task_group group(4);
        CHECK(completes_after(group, do_nothing));
        CHECK_FALSE(group.spawn(fail));
        CHECK(group.wait());
    });
    CHECK(outer.wait());
}

}  // namespace
}  // namespace tollgate::test
