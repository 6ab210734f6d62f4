tollgate_add_suite(tollgate-redis-tests
    proxy.cpp
    arguments_test.cpp
    cluster_test.cpp
    outage_test.cpp
    quotas_test.cpp
    released_test.cpp
    sharing_test.cpp
    usage_test.cpp)
target_link_libraries(tollgate-redis-tests PRIVATE
    tollgate-test-support tollgate::redis tollgate-local-redis)
target_compile_definitions(tollgate-redis-tests PRIVATE
    TOLLGATE_RELEASED_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/released/script.lua")

# Most of each file's cost is in the headers that they share, and the tests only ever wait.
set_target_properties(tollgate-redis-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(tollgate-redis-tests PRIVATE -O0)
