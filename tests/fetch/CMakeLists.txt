find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
find_program(TOLLGATE_NGINX nginx PATHS /usr/sbin REQUIRED)

add_library(tollgate-stuck-resolver MODULE stuck_resolver.cpp)
tollgate_strict(tollgate-stuck-resolver)
set(programs
    TOLLGATE_FETCH=$<TARGET_FILE:tollgate-fetch>
    STUCK_RESOLVER=$<TARGET_FILE:tollgate-stuck-resolver>
    NGINX_PROGRAM=${TOLLGATE_NGINX})

set(suites limit limiter input failures process)
if(TARGET tollgate::redis)
    list(APPEND suites redis)
endif()

foreach(suite IN LISTS suites)
    add_test(NAME fetch.${suite}
             COMMAND Python3::Interpreter -B -m unittest -v test_${suite}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(fetch.${suite} PROPERTIES LABELS fetch ENVIRONMENT "${programs}")
endforeach()
