// A call site in code that is then unloaded.

#include <source_location>

extern "C" void call_from_plugin(void (*host)(std::source_location)) {
    host(std::source_location::current());
}
