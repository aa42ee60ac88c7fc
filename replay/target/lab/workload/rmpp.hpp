// Two hosts ask each other with one TID, in a vendor class, and each answers with several RMPP segments.
#pragma once

namespace workload {

/// `own` and `peer` are IP addresses. The client asks first. Throws if the answer does not come.
void exchange_mads(const char* own, const char* peer, bool is_client);

}  // namespace workload
