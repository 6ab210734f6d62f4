# Checks that the compiler's first error for each common mistake says the fix. Takes COMPILER,
# INCLUDE_DIR and WORK_DIR.

cmake_minimum_required(VERSION 3.21)

# Pairs of a statement and what its error must say. Some are mistakes only for g++ 12.
set(mistakes
    "group.spawn(valued)" "use async"
    "group.spawn({.weight = 2}, valued)" "use async"
    "(void)group.try_spawn(valued)" "use async"
    "(void)group.try_spawn_for(timeout, valued)" "use async"
    "(void)group.async_spawn(valued)" "use async"
    "for_each(items, 3, std::negate<>())" "use transform"
    "parallel_for(0, 3, coroutine)" "use for_each")
set(for_gcc_12
    "(void)group.async_spawn([items] {})" "pass moved"
    "(void)group.async_spawn({.weight = 2}, [items] {})" "pass moved"
    "(void)group.async_spawn(request{}, [] {})" "name it"
    "(void)api.async_acquire(request{})" "name it")
if(COMPILER_ID STREQUAL "GNU" AND COMPILER_VERSION VERSION_LESS 13)
    list(APPEND mistakes ${for_gcc_12})
endif()
# A static_assert is reported after every other error.
list(APPEND mistakes "task_group({.deadline = timeout})" "write deadline::after")

set(source "#include <tollgate/tollgate.hpp>
using namespace tollgate;
void err(task_group& group, limiter& api, int (*valued)(), task<> (*coroutine)(int),
         std::vector<int> items, std::chrono::seconds timeout) {
")
set(fixes)
while(mistakes)
    list(POP_FRONT mistakes statement fix)
    string(APPEND source "${statement};\n")
    list(APPEND fixes "${fix}")
endwhile()
file(WRITE "${WORK_DIR}/first_errors.cpp" "${source}}\n")

execute_process(
    COMMAND ${COMPILER} -std=c++20 -fsyntax-only -I${INCLUDE_DIR} "${WORK_DIR}/first_errors.cpp"
    ERROR_VARIABLE diagnostics)
string(REGEX REPLACE "[][;]" " " diagnostics "${diagnostics}")  # these would confuse a list
string(REGEX MATCHALL "error: [^\n]*" errors "${diagnostics}")
foreach(error fix IN ZIP_LISTS errors fixes)
    if(NOT fix OR NOT error MATCHES "${fix}")
        message(SEND_ERROR "Expected an error that says '${fix}', and got '${error}'")
    endif()
endforeach()
