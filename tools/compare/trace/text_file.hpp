// The text of a file or of standard input, unpacked if it was gzipped, and taken line by line.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tollgate::compare {

/// A title, a few notes and empty rows fit in this many lines. So they show a file's format.
inline constexpr std::int64_t opening_lines = 100;

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// How much has been unpacked. The files of one trace share it, and so share the limit.
struct text_size {
    std::int64_t bytes = 0;
    std::int64_t lines = 0;
};

/// It is held whole. Too much is then refused before any is parsed, and a doubt in one line can be
/// settled by the others, even if they came through a pipe.
class text_file {
public:
    class cursor {
    public:
        /// Without its LF, CRLF or CR.
        [[nodiscard]] std::optional<std::string_view> next();

        /// Of the line that next() gave last, counted from 1.
        [[nodiscard]] std::int64_t number() const noexcept { return number_; }

    private:
        friend text_file;
        explicit cursor(std::span<const std::string> blocks) : blocks_(blocks) {}

        std::span<const std::string> blocks_;  // those after `rest_`
        std::string_view rest_;
        std::int64_t number_ = 0;
    };

    /// `-` is standard input. Adds to `total`, and throws std::runtime_error if that is too much.
    text_file(const std::string& path, text_size& total);

    [[nodiscard]] const std::string& name() const noexcept { return name_; }
    [[nodiscard]] cursor lines() const { return cursor(blocks_); }
    [[nodiscard]] bool is_blank() const;
    [[nodiscard]] bool has_nul() const;

    /// Those of the first `opening_lines` that are not blank, trimmed.
    [[nodiscard]] std::vector<std::string_view> opening() const;

    /// The same of the last lines.
    [[nodiscard]] std::vector<std::string_view> closing() const;

    [[noreturn]] void fail(std::string_view cause) const;
    [[noreturn]] void fail(std::int64_t line, std::string_view cause) const;

private:
    void append(std::string_view chunk);

    std::string name_;

    // No line spans two blocks. One string would need twice the room each time that it grew.
    std::vector<std::string> blocks_;
};

}  // namespace tollgate::compare
