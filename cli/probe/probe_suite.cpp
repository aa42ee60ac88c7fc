#include "cli/probe/probe_suite.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "cli/common/text_file.hpp"
#include "engine/base/errors.hpp"

namespace rdmascope::cli {
namespace {

std::vector<std::string> scripts_in(const std::string& input) {
    namespace fs = std::filesystem;
    std::error_code error;
    if (!fs::is_directory(input, error)) return {input};
    std::vector<std::string> files;
    for (const auto& entry : fs::directory_iterator{input, error}) {
        if (entry.path().extension() == ".probe") files.push_back(entry.path());
    }
    if (files.empty())
        throw InputError{fmt::format("{}: {}", input, error ? error.message() : "the folder contains no .probe file")};
    std::ranges::sort(files);
    return files;
}

std::string bundled_probes() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "share/rdmascope/probes";
}

}  // namespace

std::vector<probes::Probe> load_probes(const std::vector<std::string>& inputs, const std::vector<std::string>& only) {
    std::vector<probes::Probe> all;
    std::map<std::string, std::size_t> by_name;
    for (const std::string& input : inputs.empty() ? std::vector{bundled_probes()} : inputs) {
        for (const std::string& file : scripts_in(input)) {
            for (probes::Probe& probe : probes::parse_probes(read_text_file(file), file)) {
                if (const auto [known, is_new] = by_name.emplace(probe.name, all.size()); !is_new) {
                    const probes::Probe& first = all[known->second];
                    throw probes::ScriptError{
                        file, probe.line,
                        fmt::format("{}:{} has a probe named {} too", first.file, first.line, probe.name)};
                }
                all.push_back(std::move(probe));
            }
        }
    }
    for (const std::string& pattern : only) {
        if (std::ranges::none_of(all, [&](const probes::Probe& it) { return is_meant_by(pattern, it); }))
            throw InputError{fmt::format("--only {}: no probe has such a name; --list shows them", pattern)};
    }
    std::erase_if(all, [&](const probes::Probe& probe) {
        return !only.empty() &&
               std::ranges::none_of(only, [&](const std::string& it) { return is_meant_by(it, probe); });
    });
    std::ranges::for_each(all, probes::dry_run);
    return all;
}

std::vector<probes::Deviation> load_deviations(const std::string& path) {
    return probes::parse_deviations(read_text_file(path), path);
}

}  // namespace rdmascope::cli
