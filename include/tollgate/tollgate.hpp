#pragma once

#include <tollgate/algorithm.hpp>
#include <tollgate/deadline.hpp>
#include <tollgate/error_handler.hpp>
#include <tollgate/errors.hpp>
#include <tollgate/future.hpp>
#include <tollgate/join.hpp>
#include <tollgate/limiter.hpp>
#include <tollgate/parallel.hpp>
#include <tollgate/per_thread.hpp>
#include <tollgate/request.hpp>
#include <tollgate/scheduler.hpp>
#include <tollgate/semaphore.hpp>
#include <tollgate/task.hpp>
#include <tollgate/task_group.hpp>
#include <tollgate/this_task.hpp>
#include <tollgate/when_all.hpp>
