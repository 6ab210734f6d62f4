tollgate_add_suite(tollgate-blocks
    async_loops_test.cpp
    future_test.cpp
    join_test.cpp
    numeric_test.cpp
    race_test.cpp
    retry_test.cpp
    sort_test.cpp)
target_link_libraries(tollgate-blocks PRIVATE tollgate-test-support)

# For one header of plain logic. tollgate_internals would hide a symbol that is not exported.
target_include_directories(tollgate-blocks PRIVATE ${PROJECT_SOURCE_DIR}/scheduler)

# Optimising coroutines takes far longer than running them.
target_compile_options(tollgate-blocks PRIVATE -O0)
