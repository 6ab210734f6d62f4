// Preloaded into tollgate-fetch: a name lookup that asks nobody, and never ends.

#include <netdb.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header's are reserved
extern "C" int getaddrinfo(const char* /*name*/, const char* /*service*/, const addrinfo* /*hints*/,
                           addrinfo** /*found*/) {
    for (;;) pause();
}
