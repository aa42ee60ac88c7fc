#include "cli/explain/entries.hpp"

#include <set>

#include "engine/analysis/catalogue.hpp"
#include "engine/analysis/congestion/remarks.hpp"
#include "engine/analysis/packet/envelope_rules.hpp"
#include "engine/analysis/packet/skipped_frames.hpp"
#include "engine/analysis/recovery/style.hpp"
#include "engine/analysis/verdict/summary.hpp"
#include "engine/index/compare/comparison.hpp"
#include "replay/probe/runner.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::cli {

std::vector<Entry> all_entries() {
    std::vector<Entry> all;
    const auto add = [&](std::string_view kind, const Term& term, const Rule* rule = nullptr) {
        all.push_back({kind, std::string{term.id}, std::string{term.title}, std::string{term.explanation}, rule});
    };
    for (const Rule* rule : all_rules()) add("rule", {rule->id, rule->title, rule->explanation}, rule);
    for (const Term& term : all_severities()) add("severity", term);
    for (const Term& term : all_verdicts()) add("verdict", term);
    for (const RootCauseKind* kind : all_root_causes()) add("root-cause", {kind->id, kind->title, kind->explanation});
    for (const Term& term : all_certainties()) add("certainty", term);
    for (const CauseInfo& cause : all_causes()) {
        const std::string evidence = describe_evidence(cause, "N", std::nullopt);
        add("cause", {cause.id, cause.title, evidence + " " + name_hosts(cause.check, std::nullopt)});
    }
    for (const Term& term : rules::all_icrc_causes()) add("icrc", term);
    for (const Term& term : all_recovery_styles()) add("recovery", term);
    for (const Term& term : all_remark_kinds()) add("remark", term);
    for (const Content content : all_contents())
        add("skipped", {to_string(content), title_of(content), explanation_of(content)});
    for (const Term& term : all_changes()) add("change", term);
    for (const Term& term : replay::outcomes) add("replay", term);
    for (const Term& term : {replay::unchecked, replay::unfinished}) add("replay", term);
    for (const Term& term : probes::outcomes) add("probe", term);
    return all;
}

std::vector<std::string> all_ids() {
    std::set<std::string> ids;
    for (const Entry& entry : all_entries()) ids.insert(entry.id);
    return {ids.begin(), ids.end()};
}

}  // namespace rdmascope::cli
