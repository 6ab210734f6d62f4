#include "scaling/output.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <ranges>

#include "output/format.hpp"
#include "report/page.hpp"

namespace tollgate::scaling {
namespace {

std::string_view provenance() {
    return machine::is_simulated()
               ? "Every figure is simulated, and none was timed. docs/simulator.md has the model."
               : "Timed on this machine.";
}

double seconds_each(const outcome& measured) {
    return measured.seconds / static_cast<double>(measured.operations);
}

double each(std::int64_t count, const outcome& measured) {
    return static_cast<double>(count) / static_cast<double>(measured.operations);
}

double fences_per_second(const insight& seen) {
    return static_cast<double>(seen.process_fences) / seen.seconds;
}

std::string percent(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

std::string name_of(const hot_spot& spot) {
    const std::filesystem::path file = spot.where.file_name();
    return fmt::format("{}{}:{}", spot.is_plain ? "plain data after " : "",
                       (file.parent_path().filename() / file.filename()).string(),
                       spot.where.line());
}

auto listed(std::span<const hot_spot> spots) {
    return spots | std::views::take_while([](const hot_spot& one) { return one.transfers > 0; });
}

report::table tabulate(std::span<const curve> curves) {
    report::table all{{{"Workload"}, {"Cores", true}, {"Each", true}, {"Speed-up", true}}};
    if (machine::is_simulated()) {
        all.columns.insert(all.columns.end(), {{"Fences/s", true},
                                               {"Fencing", true},
                                               {"Stalled", true},
                                               {"Spinning", true},
                                               {"Idle", true},
                                               {"Hottest line"}});
    }
    for (const curve& one : curves) {
        for (const auto& [cores, measured, speedup] : one.points) {
            auto& row = all.rows.emplace_back();
            row = {{std::string(one.of->name)},
                   {std::to_string(cores)},
                   {bench::format_value(seconds_each(measured), bench::unit::seconds)},
                   {fmt::format("{:.2f}×", speedup)}};
            if (!measured.seen) continue;
            const insight& seen = *measured.seen;
            row.insert(row.end(), {{fmt::format("{:.0f}", fences_per_second(seen))},
                                   {percent(seen.fencing)},
                                   {percent(seen.stalled)},
                                   {percent(seen.spinning)},
                                   {percent(seen.idle)},
                                   {seen.lines[0].transfers > 0 ? name_of(seen.lines[0]) : ""}});
        }
    }
    return all;
}

std::string describe(std::string_view name, const point& at) {
    const insight& seen = *at.measured.seen;
    std::string text = fmt::format(
        "\n{} on {} cores: {} computing; {:.3g} transfers and {:.3g} wakes for each operation\n",
        name, at.cores, percent(seen.computing), each(seen.transfers, at.measured),
        each(seen.wakes, at.measured));
    for (const auto& [title, spots] :
         {std::pair{"cache line", &seen.lines}, std::pair{"source line", &seen.sites}}) {
        for (const hot_spot& spot : listed(*spots)) {
            text += fmt::format("  {:<11} {:>6} stalled {:>9} transfers  {}\n", title,
                                percent(spot.share), spot.transfers, name_of(spot));
        }
    }
    return text;
}

}  // namespace

std::string as_table(std::span<const curve> curves, bool details) {
    const report::table all = tabulate(curves);
    std::string text = fmt::format("{}\n\n", provenance());
    const auto add_row = [&](auto cell_text) {
        std::string line = fmt::format("{:<15}", cell_text(0));
        for (std::size_t i = 1; i < all.columns.size(); ++i) {
            line +=
                all.columns[i].numeric ? fmt::format("{:>10}", cell_text(i)) : "  " + cell_text(i);
        }
        text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
    };
    add_row([&](std::size_t i) { return all.columns[i].title; });
    for (const auto& row : all.rows) add_row([&](std::size_t i) { return row[i].text; });
    for (const curve& one : curves) {
        for (const point& at : one.points) {
            if (details && at.measured.seen) text += describe(one.of->name, at);
        }
    }
    return text;
}

std::string as_json(std::span<const curve> curves) {
    using json = nlohmann::ordered_json;
    json all = json::array();
    for (const curve& one : curves) {
        for (const auto& [cores, measured, speedup] : one.points) {
            json& record = all.emplace_back(json{{"workload", one.of->name},
                                                 {"cores", cores},
                                                 {"simulated", machine::is_simulated()},
                                                 {"speedup", speedup},
                                                 {"seconds", measured.seconds},
                                                 {"operations", measured.operations},
                                                 {"seconds_per_op", seconds_each(measured)}});
            if (!measured.seen) continue;
            const insight& seen = *measured.seen;
            record.update({{"fences_per_second", fences_per_second(seen)},
                           {"fence_share", seen.fencing},
                           {"compute_share", seen.computing},
                           {"stall_share", seen.stalled},
                           {"spin_share", seen.spinning},
                           {"idle_share", seen.idle},
                           {"wakes_per_op", each(seen.wakes, measured)},
                           {"transfers_per_op", each(seen.transfers, measured)},
                           {"shared_writes_per_op", each(seen.shared_writes, measured)},
                           {"hottest_lines", json::array()}});
            for (const hot_spot& line : listed(seen.lines)) {
                record["hottest_lines"].push_back({{"where", name_of(line)},
                                                   {"transfers", line.transfers},
                                                   {"stall_share", line.share}});
            }
        }
    }
    return all.dump(2) + '\n';
}

std::string as_page(std::span<const curve> curves) {
    const std::string kind = machine::is_simulated() ? "simulated" : "real";
    report::page page("Tollgate on " + kind + " cores");
    page.paragraph(provenance());
    std::vector<std::pair<std::string, std::string>> descriptions;
    for (const curve& one : curves) {
        descriptions.emplace_back(one.of->name, one.of->description);
        report::line_chart chart{.title = std::string(one.of->name),
                                 .x = {.label = kind + " cores"},
                                 .y = {.label = "speed-up over one core"},
                                 .lines = {{kind}}};
        for (const point& at : one.points) {
            chart.lines[0].points.push_back({.x = static_cast<double>(at.cores), .y = at.speedup});
        }
        page.add(chart);
    }
    page.heading("Figures");
    page.add(tabulate(curves));
    page.heading("Workloads");
    page.facts(descriptions);
    return page.html();
}

}  // namespace tollgate::scaling
