#include "http/h1/head_parser.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>

#include "http/text.hpp"

namespace seawall::http {
namespace {

namespace beast = boost::beast;

// Up to this size an unfinished head is checked at every read, so that another protocol is refused at once.
constexpr std::size_t early_check_size = 1024;

parsed_head refusal(std::string_view problem) {
    return {.state = parsed_head::malformed, .problem = problem};
}

std::string_view describe(const beast::error_code& code) {
    using enum beast::http::error;
    if (code == bad_method) return "the method is malformed";
    if (code == bad_target) return "the request target is malformed";
    if (code == bad_version) return "the protocol is not HTTP/1.0 or HTTP/1.1";
    if (code == bad_content_length || code == multiple_content_length || code == bad_transfer_encoding) {
        return "Content-Length or Transfer-Encoding is invalid or ambiguous";
    }
    return "a header field is malformed";
}

// Beast checks the grammar. This keeps views of what it finds, and takes out the fields that belong to the connection.
template <bool IsRequest>
class view_parser final : public beast::http::basic_parser<IsRequest> {
public:
    explicit view_parser(field_list& fields) : fields_{fields} {
        this->header_limit(std::numeric_limits<std::uint32_t>::max());
        this->body_limit(boost::none);
    }

    // Parses `fields.text`, and completes what the search for its end has found.
    parsed_head run(const parsed_head& found) {
        fields_.clear();
        beast::error_code error;
        this->put(boost::asio::const_buffer{fields_.text.data(), fields_.text.size()}, error);
        if (error == beast::http::error::need_more && found.state == parsed_head::incomplete) return found;
        if (error) return refusal(describe(error));
        if (fields_.size() > max_fields) {
            return {.state = parsed_head::too_large, .problem = "there are more than 1000 header fields"};
        }
        if (encodings_ > 0 && (encodings_ > 1 || !result_.chunked || lengths > 0 || result_.http_1_0)) {
            return refusal("Transfer-Encoding must be just chunked, in HTTP/1.1, without Content-Length");
        }
        if (!remove_connection_options()) return refusal("Connection lists too many options");
        result_.state = parsed_head::complete;
        result_.size = found.size;
        result_.keep_alive = this->keep_alive();
        return result_;
    }

    std::optional<std::uint64_t> length() const {
        return lengths > 0 ? std::optional{*this->content_length()} : std::nullopt;
    }

    bool connection_lists(std::string_view name) const {
        return std::ranges::any_of(options_,
                                   [name](std::string_view each) { return equals_ignoring_case(each, name); });
    }

    std::string_view method, target, reason, host, expectation, upgrade;
    unsigned status = 0;
    int hosts = 0;
    int lengths = 0;
    bool accepts_trailers = false;

private:
    using text = beast::string_view;

    void on_request_impl(beast::http::verb /*verb*/, text method_text, text target_text, int version,
                         beast::error_code& /*error*/) override {
        method = method_text;
        target = target_text;
        result_.http_1_0 = version == 10;
    }

    void on_response_impl(int code, text reason_text, int version, beast::error_code& /*error*/) override {
        status = code;
        reason = reason_text;
        result_.http_1_0 = version == 10;
    }

    void on_field_impl(beast::http::field /*id*/, text name, text value, beast::error_code& /*error*/) override {
        const field line{recognise(name), name, value};
        switch (line.id) {
            case known::content_length: lengths += line.value.find(',') == std::string_view::npos ? 1 : 2; break;
            case known::transfer_encoding:
                ++encodings_;
                result_.chunked = equals_ignoring_case(line.value, "chunked");
                break;
            case known::host:
                ++hosts;
                host = line.value;
                break;
            case known::expect: expectation = line.value; break;
            case known::te: accepts_trailers |= has_token(line.value, "trailers"); break;
            case known::keep_alive: read_keep_alive(line.value); break;
            case known::connection: note_connection_options(line.value); break;
            case known::upgrade: upgrade = line.value; break;
            case known::proxy_authenticate:
            case known::proxy_authorization:
            case known::proxy_connection: break;
            default: fields_.add(line);
        }
    }

    void read_keep_alive(std::string_view list) {
        while (!list.empty()) {
            std::string_view item = take_item(list);
            if (equals_ignoring_case(take_item(item, '='), "timeout")) result_.keep_alive_seconds = parse_number(item);
        }
    }

    void note_connection_options(std::string_view list) {
        while (!list.empty()) {
            const std::string_view option = take_item(list);
            if (!equals_ignoring_case(option, "keep-alive") && !equals_ignoring_case(option, "close")) {
                options_.push_back(option);
            }
        }
    }

    bool remove_connection_options() {
        constexpr std::size_t max_options = 32;
        if (options_.size() > max_options) return false;
        for (const std::string_view option : options_) fields_.remove(option);
        return true;
    }

    // Bodies are not Beast's: its chunk parser asserts on some ways of splitting the last chunk across reads.
    void on_header_impl(beast::error_code& /*error*/) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, beast::error_code& /*error*/) override {}
    std::size_t on_body_impl(text /*body*/, beast::error_code& /*error*/) override { return 0; }
    void on_chunk_header_impl(std::uint64_t /*size*/, text /*extensions*/, beast::error_code& /*error*/) override {}
    std::size_t on_chunk_body_impl(std::uint64_t /*left*/, text /*body*/, beast::error_code& /*error*/) override {
        return 0;
    }
    void on_finish_impl(beast::error_code& /*error*/) override {}

    field_list& fields_;
    parsed_head result_;
    int encodings_ = 0;
    std::vector<std::string_view> options_;
};

// Copies what there is to parse into `fields`. False if parsing would tell nothing new.
bool take_text(std::string_view input, const parsed_head& found, field_list& fields) {
    if (found.state == parsed_head::complete) {
        input = input.substr(0, found.size);
    } else if (found.state != parsed_head::incomplete || input.size() > early_check_size) {
        return false;
    }
    fields.text.assign(input.begin(), input.end());
    return true;
}

// Splits http://authority/path?query. The URL's authority overrides Host (RFC 9112, section 3.2.2).
bool split_absolute_form(request_head& head) {
    if (!starts_with_ignoring_case(head.target, "http://") && !starts_with_ignoring_case(head.target, "https://")) {
        return false;
    }
    head.scheme = head.target.substr(0, head.target.find(':'));
    const std::string_view rest = head.target.substr(head.target.find("//") + 2);
    head.authority = rest.substr(0, rest.find_first_of("/?"));
    head.target = rest.substr(head.authority.size());
    return is_authority(head.authority);
}

// The target of a CONNECT is HOST:PORT, and what follows its head is the tunnel's (RFC 9110, section 9.3.6).
bool split_authority_form(request_head& head) {
    head.authority = std::exchange(head.target, "/");
    head.upgrade = {};
    const std::size_t colon = head.authority.rfind(':');
    return !head.body.has_body && is_authority(head.authority) && colon != std::string_view::npos &&
           parse_number(head.authority.substr(colon + 1)).has_value();
}

// A switch to more HTTP would carry further requests past every route and guard.
bool may_switch_to(std::string_view protocols) {
    while (!protocols.empty()) {
        const std::string_view name = take_item(protocols);
        for (const std::string_view barred : {"h2", "http", "tls"}) {
            if (starts_with_ignoring_case(name, barred)) return false;
        }
    }
    return true;
}

std::string_view version_of(const parsed_head& parsed) {
    return parsed.http_1_0 ? "1.0" : "1.1";
}

}  // namespace

parsed_head head_parser::find_end(std::string_view input, std::size_t max_size) {
    const std::string_view allowed = input.substr(0, max_size);
    for (std::size_t at = allowed.find('\n', scanned_); at != std::string_view::npos; at = allowed.find('\n', at + 1)) {
        if (at == 0 || input[at - 1] != '\r') return refusal("a line ends in LF without CR");
        if (at == 1 || input[at - 2] == '\n') {
            scanned_ = 0;
            return {.state = parsed_head::complete, .size = at + 1};
        }
        if (at + 1 < input.size() && (input[at + 1] == ' ' || input[at + 1] == '\t')) {
            return refusal("a header field is folded over several lines");
        }
    }
    if (input.size() >= max_size) return {.state = parsed_head::too_large, .problem = "the head exceeds max_header"};
    // The last byte is looked at again, since a fold shows only in the byte after it.
    scanned_ = input.empty() ? 0 : input.size() - 1;
    return {};
}

parsed_head head_parser::parse(std::string_view input, std::size_t max_size, request_head& head) {
    const parsed_head found = find_end(input, max_size);
    if (!take_text(input, found, head.fields)) return found;
    view_parser<true> parser{head.fields};
    const parsed_head parsed = parser.run(found);
    if (parsed.state != parsed_head::complete) return parsed;

    head.method = parser.method;
    head.target = parser.target;
    head.authority = parser.host;
    head.scheme = {};
    head.version = version_of(parsed);
    head.accepts_trailers = parser.accepts_trailers;
    head.body.length = parser.length();
    head.body.has_body = parsed.chunked || head.body.length > 0U;
    head.expects_continue =
        head.body.has_body && !parsed.http_1_0 && equals_ignoring_case(parser.expectation, "100-continue");
    const bool may_upgrade = !parsed.http_1_0 && !head.body.has_body && parser.connection_lists("upgrade");
    head.upgrade = may_upgrade && may_switch_to(parser.upgrade) ? parser.upgrade : "";

    if (parser.lengths > 1) return refusal("Content-Length is repeated");
    if (parser.hosts > 1 || (parser.hosts == 0 && !parsed.http_1_0)) return refusal("there must be exactly one Host");
    if (!parser.host.empty() && !is_authority(parser.host)) return refusal("Host is malformed");
    if (head.method == "CONNECT" && !split_authority_form(head)) return refusal("CONNECT takes HOST:PORT, and no body");
    if (!head.target.starts_with('/') && !(head.target == "*" && head.method == "OPTIONS") &&
        !split_absolute_form(head)) {
        return refusal("the request target is malformed");
    }
    return parsed;
}

parsed_head head_parser::parse(std::string_view input, std::size_t max_size, response_head& head) {
    const parsed_head found = find_end(input, max_size);
    if (!take_text(input, found, head.fields)) return found;
    // Servers that send no reason phrase often leave out the space before it, too.
    constexpr std::size_t after_status = std::string_view{"HTTP/1.1 200"}.size();
    auto& text = head.fields.text;
    if (text.size() > after_status && text[after_status] == '\r') text.insert(text.begin() + after_status, ' ');

    view_parser<false> parser{head.fields};
    const parsed_head parsed = parser.run(found);
    if (parsed.state != parsed_head::complete) return parsed;
    if (parser.status < 100 || parser.status > 599) return refusal("the status is out of range");

    head.status = parser.status;
    head.reason = parser.reason;
    head.upgrade = parser.upgrade;
    head.version = version_of(parsed);
    head.body.length = parser.length();
    head.body.has_body = head.status >= 200 && head.status != 204 && head.status != 304 && head.body.length != 0U;
    return parsed;
}

parsed_head head_parser::parse_trailers(std::string_view input, std::size_t max_size, field_list& trailers) {
    const parsed_head found = find_end(input, max_size);
    if (found.state != parsed_head::complete || found.size == 2) return found;

    // Beast reads fields only after a start line.
    constexpr std::string_view start_line = "HTTP/1.1 200 \r\n";
    trailers.text.assign(start_line.begin(), start_line.end());
    trailers.text.insert(trailers.text.end(), input.begin(), input.begin() + static_cast<std::ptrdiff_t>(found.size));
    const parsed_head parsed = view_parser<false>{trailers}.run(found);
    // A field that steers the proxy, or says who is calling, counts only in the head (RFC 9110, section 6.5.1).
    const auto is_known = [](const field& line) { return line.id != known::other; };
    for (auto line = std::ranges::find_if(trailers, is_known); line != trailers.end();
         line = std::ranges::find_if(trailers, is_known)) {
        trailers.remove(line->name);
    }
    return parsed;
}

}  // namespace seawall::http
