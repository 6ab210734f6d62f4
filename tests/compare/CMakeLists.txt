find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
find_program(TOLLGATE_NGINX nginx PATHS /usr/sbin REQUIRED)

foreach(suite model answer traces logs nginx_log slo usage live adaptive)
    add_test(NAME compare.${suite}
             COMMAND Python3::Interpreter -B -m unittest -v test_${suite}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(compare.${suite} PROPERTIES
        LABELS compare
        ENVIRONMENT
            "TOLLGATE_COMPARE=$<TARGET_FILE:tollgate-compare>;NGINX_PROGRAM=${TOLLGATE_NGINX}")
endforeach()
