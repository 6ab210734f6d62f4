tollgate_add_suite(tollgate-blocks
    future_test.cpp
    join_test.cpp)
target_link_libraries(tollgate-blocks PRIVATE tollgate-test-support)

# Optimising coroutines takes far longer than running them.
target_compile_options(tollgate-blocks PRIVATE -O0)
