// Memory for tables that grow to hundreds of megabytes, where page faults would take longer than the analysis.
#pragma once

#include <memory_resource>

namespace rdmascope {

/// The heap, with a hint to the kernel for each block that can hold a huge page.
std::pmr::memory_resource* huge_page_resource();

}  // namespace rdmascope
