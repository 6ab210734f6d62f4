#pragma once

// Goes ahead of each of the library's sources. The library tells threads apart by the address of a
// thread_local, and here they all keep theirs at one address: see engine/thread_locals.hpp.

#include "platform/thread.hpp"

namespace tollgate::platform {

decltype(thread_identity) modelled_thread_identity;  // in system.cpp

}  // namespace tollgate::platform

#define thread_identity modelled_thread_identity
