# Checks that <tollgate/semaphore.hpp> brings in little besides the standard headers whose types its
# members take. Size stands in for time, which depends on the machine. Takes COMPILER, INCLUDE_DIR
# and WORK_DIR.

cmake_minimum_required(VERSION 3.21)

# Room for the library's own lines, and not for another large standard header such as <functional>.
set(most_extra_percent 5)

function(preprocessed_size result)
    list(TRANSFORM ARGN REPLACE ".+" "#include <\\0>\n")
    file(WRITE "${WORK_DIR}/header_weight.cpp" ${ARGN})
    execute_process(
        COMMAND ${COMPILER} -std=c++20 -E -P -I${INCLUDE_DIR} "${WORK_DIR}/header_weight.cpp"
        OUTPUT_VARIABLE text
        COMMAND_ERROR_IS_FATAL ANY)
    string(LENGTH "${text}" size)
    set(${result} ${size} PARENT_SCOPE)
endfunction()

preprocessed_size(needed atomic chrono stop_token)
preprocessed_size(actual tollgate/semaphore.hpp)
math(EXPR allowed "${needed} * (100 + ${most_extra_percent}) / 100")
if(actual GREATER allowed)
    message(SEND_ERROR "<tollgate/semaphore.hpp> expands to ${actual} bytes; ${allowed} are allowed")
endif()
