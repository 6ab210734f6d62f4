// The programs that from_outside.py looks at. The first argument chooses one.

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <latch>
#include <map>
#include <string>
#include <thread>
#include <tollgate/diagnostics.hpp>
#include <tollgate/tollgate.hpp>

namespace {

using namespace std::chrono_literals;
using namespace tollgate;

constexpr std::string_view awkward = "a \"b\" \\ \n\t{c=\"d\"} \xc3\xa9 \xff";

void await_queue(const limiter& gate, int length) {
    while (gate.stats().waiting != length) std::this_thread::sleep_for(1ms);
}

/// Every worker and the main thread are stuck, on limiters with no names.
void hang(const char* /*unused*/) {
    prctl(PR_SET_PTRACER, getppid());  // where only an ancestor may attach otherwise
    scheduler pool({.workers = 2, .name = "bank"});
    const limiter a = limiter::fixed(1);
    const limiter b = limiter::fixed(1);
    std::latch both_hold(2);
    const auto cross = [&](const limiter& first, const limiter& second) {
        const permit one = first.acquire();
        both_hold.arrive_and_wait();
        const permit two = second.acquire();
    };
    task_group group(pool);
    group.spawn({.label = "pay"}, [&] { cross(a, b); });
    group.spawn({.label = "refund"}, [&] { cross(b, a); });
    await_queue(a, 1);
    await_queue(b, 1);
    std::cout << "stuck" << std::endl;
}

void scrape(const char* /*unused*/) {
    const scheduler first({.workers = 1});
    const scheduler second({.workers = 2});
    const limiter odd = limiter::fixed(1).named(awkward);
    const limiter twin = limiter::fixed(5).named("db");
    const limiter db = limiter::parse("fixed:2+per-key:2").named("db");
    for (int i = 0; i < 50; ++i) db.acquire({.key = "secret" + std::to_string(i)}).release();
    permit slow = db.acquire();
    std::this_thread::sleep_for(30ms);
    slow.release();
    permit held = db.acquire({.weight = 2, .label = "secret"});
    db.try_acquire().release();
    task_group group(db, {.backlog = 3, .name = "ingest"});
    for (int i = 0; i < 3; ++i) group.spawn([] {});
    std::cout << metrics();
    held.release();
}

void work() {
    scheduler pool({.workers = 2});
    const limiter db = limiter::fixed(2).named("db");
    permit held = db.acquire({.weight = 2, .label = awkward});
    task_group group(pool, db, {.backlog = 10});
    for (int i = 0; i < 10; ++i)
        group.spawn({.label = "resize"}, [] { std::this_thread::sleep_for(100us); });
    held.release();
    group.wait();
    db.set_limit(3);

    semaphore door(0);
    task_group bare(pool);
    bare.spawn({.label = awkward}, [&]() -> task<> {
        for (int i = 0; i < 2; ++i) co_await door.async_acquire();
    });
    for (int i = 0; i < 2; ++i) {
        while (pool.stats().suspended == 0 || pool.stats().running > 0)
            std::this_thread::sleep_for(1ms);
        door.release();
    }
}

void trace(const char* path) {
    const limiter early = limiter::fixed(1).named("early");
    const permit kept = early.acquire();
    const trace_file recording(path);
    work();
}

void flood(const char* path) {
    trace_file recording(path, {.memory = 1 << 16});
    task_group group(8);
    for (int i = 0; i < 20'000; ++i) group.spawn([] {});
    group.wait();
    recording.close();
    std::cout << recording.dropped();
}

void plain(const char* /*unused*/) {
    const limiter unnamed = limiter::fixed(1);
    const permit held = unnamed.acquire();
    std::cout << unnamed.snapshot().holders.size() << ' ' << getauxval(AT_SECURE) << std::endl;
    if (fork() == 0) std::exit(0);  // NOLINT(concurrency-mt-unsafe): it must not write the trace
    wait(nullptr);
    work();
}

void parent(const char* program) {
    if (fork() == 0) _exit(execl(program, program, "plain", nullptr));
    wait(nullptr);
}

void unload(const char* path) {
    static permit leaked;
    void* const plugin = dlopen(path, RTLD_NOW);
    reinterpret_cast<void (*)(void (*)(call_site))>(dlsym(plugin, "call_from_plugin"))(
        [](call_site where) { leaked = limiter::fixed(1).named("db").acquire({}, where); });
    dlclose(plugin);
    std::cout << dump();
}

}  // namespace

int main(int argc, char** argv) {
    const std::map<std::string, void (*)(const char*)> programs{
        {"hang", hang},   {"scrape", scrape}, {"trace", trace},  {"flood", flood},
        {"plain", plain}, {"parent", parent}, {"unload", unload}};
    if (argc < 2) return 2;
    programs.at(argv[1])(argv[2]);
}
