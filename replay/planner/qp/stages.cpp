#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {

void prepare_packets(QpTrace& qp, const Trace& trace, const PlanOptions& options, std::size_t& budget,
                     Remarks& remarks) {
    choose_ordering(qp, trace, options);
    undo_harmless_reordering(qp, remarks);
    remark_on_peers_faults(qp, trace, remarks);
    remark_on_doubtful_pairing(qp, trace, remarks);
    drop_alternate_path(qp, remarks);
    fill_gaps(qp, trace, budget, remarks);
    put_in_causal_order(qp);
    if (options.peer != PeerKind::builtin) add_acks_for_rxe(qp, remarks);
}

}  // namespace rdmascope::replay
