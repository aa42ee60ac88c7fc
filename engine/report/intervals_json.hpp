#pragma once

#include "engine/index/intervals/interval_rows.hpp"
#include "engine/report/json.hpp"

namespace rdmascope {

Json json_of(const IntervalRow& row);

}  // namespace rdmascope
