#include "config/document.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <system_error>

#include <boost/locale/encoding_utf.hpp>
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "config/text.hpp"

namespace seawall::config {
namespace {

using shared_node = std::shared_ptr<const node>;

position position_of(const YAML::Mark& mark) {
    return {mark.line + 1, mark.column + 1};
}

// Builds from yaml-cpp's events, since its own tree hides repeated keys and puts no bound on aliases.
class tree_builder final : public YAML::EventHandler {
public:
    explicit tree_builder(report& found) : found_{found} {}

    const shared_node& root() const { return root_; }

    void OnDocumentStart(const YAML::Mark& mark) override {
        // yaml-cpp answers some stray characters with empty documents without end.
        if (++documents_ > 8) found_.give_up(position_of(mark), "this is not valid YAML: unexpected character");
    }
    void OnDocumentEnd() override {}

    void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        finish({.where = position_of(mark)}, anchor);
    }

    void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        const auto known = anchors_.find(anchor);
        if (known == anchors_.end()) found_.give_up(position_of(mark), "an alias cannot stand inside its own anchor");
        attach(known->second, position_of(mark));
    }

    void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  const std::string& text) override {
        check_tag(mark, tag);
        // The conversion drops what is not UTF-8.
        if (boost::locale::conv::utf_to_utf<char>(text) != text) {
            found_.give_up(position_of(mark), "this text is not UTF-8; save the file as UTF-8");
        }
        finish({.is = node::kind::scalar, .where = position_of(mark), .text = text, .weight = 1 + text.size() / 64},
               anchor);
    }

    void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                         YAML::EmitterStyle::value /*style*/) override {
        open(node::kind::list, mark, tag, anchor);
    }
    void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                    YAML::EmitterStyle::value /*style*/) override {
        open(node::kind::map, mark, tag, anchor);
    }
    void OnSequenceEnd() override { close(); }
    void OnMapEnd() override { close(); }

private:
    struct unfinished {
        node built{};
        YAML::anchor_t anchor = YAML::NullAnchor;
        std::optional<node::child> awaiting_value{};
        std::map<std::string, position> keys{};
        std::vector<shared_node> merged{};
    };

    void check_tag(const YAML::Mark& mark, const std::string& tag) {
        if (tag.size() <= 1 || tag == "tag:yaml.org,2002:str") return;
        found_.add("", position_of(mark), fmt::format("the tag {} is not supported", quote(tag)));
    }

    void check_depth(std::size_t depth, position where) {
        if (depth > max_depth) found_.give_up(where, fmt::format("values are nested more than {} deep", max_depth));
    }

    void open(node::kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
        check_tag(mark, tag);
        check_depth(open_.size() + 1, position_of(mark));
        open_.push_back({.built = {.is = kind, .where = position_of(mark), .height = 1}, .anchor = anchor});
    }

    // A map's own keys win over merged ones, and an earlier merge over a later one.
    void close() {
        unfinished last = std::move(open_.back());
        open_.pop_back();
        for (const shared_node& source : last.merged) {
            for (const node::child& entry : source->children) {
                if (last.keys.emplace(entry.key, entry.where).second) last.built.children.push_back(entry);
            }
        }
        if (last.built.children.size() > max_children) {
            found_.give_up(last.built.where, fmt::format("a list or map may hold {} entries at most", max_children));
        }
        finish(std::move(last.built), last.anchor);
    }

    void finish(node built, YAML::anchor_t anchor) {
        const auto done = std::make_shared<const node>(std::move(built));
        if (anchor != YAML::NullAnchor) anchors_[anchor] = done;
        attach(done, done->where);
    }

    void attach(const shared_node& value, position where) {
        if (open_.empty()) {
            if (value->is == node::kind::nothing) return;
            if (root_) found_.give_up(where, "a second YAML document starts here; a file holds one");
            root_ = value;
            return;
        }
        node& parent = open_.back().built;
        parent.weight += value->weight;
        parent.height = std::max(parent.height, value->height + 1);
        check_depth(parent.height, where);
        if (parent.weight > max_weight) {
            found_.give_up(where, fmt::format("with its aliases written out, the file has over {} values", max_weight));
        }
        if (parent.is == node::kind::list) {
            parent.children.push_back({.where = where, .value = value});
        } else {
            attach_to_map(open_.back(), value, where);
        }
    }

    void attach_to_map(unfinished& map, const shared_node& value, position where) {
        if (!map.awaiting_value) {
            if (value->is != node::kind::scalar) found_.give_up(where, "a key must be text");
            map.awaiting_value = node::child{.key = value->text, .where = where};
            return;
        }
        node::child entry = *std::exchange(map.awaiting_value, std::nullopt);
        entry.value = value;
        if (const auto [first, fresh] = map.keys.emplace(entry.key, entry.where); !fresh) {
            found_.add(
                "", entry.where,
                fmt::format("the key {} is repeated; it is first on line {}", quote(entry.key), first->second.line));
        } else if (entry.key != "<<") {
            map.built.children.push_back(std::move(entry));
        } else if (value->is == node::kind::list) {
            for (const node::child& item : value->children) merge(map, item.value, item.where);
        } else {
            merge(map, value, entry.where);
        }
    }

    void merge(unfinished& map, const shared_node& source, position where) {
        if (source->is == node::kind::map) return map.merged.push_back(source);
        found_.add("", where, "`<<` merges a map, such as `*name`, or a list of maps");
    }

    report& found_;
    shared_node root_;
    std::vector<unfinished> open_;
    std::map<YAML::anchor_t, shared_node> anchors_;
    int documents_ = 0;
};

// yaml-cpp says what it expected, which is seldom what went wrong. The line itself often shows that.
std::string syntax_hint(const std::string& text, int line_number) {
    std::istringstream lines{text};
    std::string line;
    for (int number = 0; number < line_number && std::getline(lines, line);) ++number;
    if (line.find('\t') < line.find_first_not_of(" \t")) return "; indent with spaces, not tabs";
    if (line.find("${") != std::string::npos) return "; between braces or brackets, put \"${NAME}\" in quotes";
    return "";
}

}  // namespace

const node* node::find(std::string_view key) const {
    const auto found = std::ranges::find(children, key, &child::key);
    return found == children.end() ? nullptr : found->value.get();
}

std::string read_file(const std::filesystem::path& file) {
    std::string text(max_file_size + 1, '\0');
    std::ifstream stream{file, std::ios::binary};
    stream.read(text.data(), static_cast<std::streamsize>(text.size()));
    if (!stream.is_open() || stream.bad()) {
        const std::string why = std::generic_category().message(errno);
        report{file.string()}.give_up({}, "cannot be read: " + why);
    }
    text.resize(static_cast<std::size_t>(stream.gcount()));
    return text;
}

std::shared_ptr<const node> parse_document(std::string_view text, report& found) {
    if (text.size() > max_file_size) found.give_up({}, "the file is larger than 1 MiB");
    const std::string source{text};
    std::istringstream stream{source};
    tree_builder builder{found};
    try {
        YAML::Parser parser{stream};
        while (parser.HandleNextDocument(builder)) {
        }
    } catch (const YAML::Exception& error) {
        const position where = position_of(error.mark);
        found.give_up(where, "this is not valid YAML: " + printable(error.msg) + syntax_hint(source, where.line));
    }
    if (!builder.root()) found.give_up({}, "the file is empty");
    return builder.root();
}

}  // namespace seawall::config
