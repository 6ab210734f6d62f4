tollgate_add_suite(tollgate-flow
    channel_test.cpp
    graph_test.cpp
    pipeline_test.cpp)
target_link_libraries(tollgate-flow PRIVATE tollgate-test-support)
