find_package(doctest REQUIRED)

add_executable(tollgate_bench_test
    harness_test.cpp
    census_test.cpp
    everyday_test.cpp
    output_test.cpp
    ../writes/census.cpp)
target_include_directories(tollgate_bench_test PRIVATE
    $<TARGET_PROPERTY:tollgate,INCLUDE_DIRECTORIES>)
target_compile_definitions(tollgate_bench_test PRIVATE TOLLGATE_COUNT_WRITES)
target_link_libraries(tollgate_bench_test PRIVATE tollgate_bench_output doctest::doctest)
tollgate_strict(tollgate_bench_test)
add_test(NAME bench.harness COMMAND tollgate_bench_test)

# Distributions do not instrument oneTBB, so ThreadSanitizer cannot see how it synchronizes.
if(NOT TOLLGATE_SANITIZE MATCHES thread)
    add_test(NAME bench.smoke COMMAND ${CMAKE_COMMAND} -DBENCH=$<TARGET_FILE:tollgate-bench>
        -DHAS_OPENMP=${OpenMP_CXX_FOUND} -P ${CMAKE_CURRENT_SOURCE_DIR}/smoke.cmake)
    set_tests_properties(bench.smoke PROPERTIES TIMEOUT 600)
endif()
