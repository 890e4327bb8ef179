#include "http/h2/fields.hpp"

#include "http/text.hpp"

namespace seawall::http {
namespace {

thread_local std::vector<field_list> spare_lists;

// These differ every time, so in HPACK's table they would only push out the fields that repeat.
bool never_repeats(std::string_view name) {
    for (const std::string_view each : {"X-Request-Id", "Seawall-Timeout-Ms", "grpc-timeout", "traceparent"}) {
        if (equals_ignoring_case(name, each)) return true;
    }
    return false;
}

// nghttp2 refuses the other fields that belong to a connection.
bool stops_here(known id) {
    return id == known::proxy_authenticate || id == known::proxy_authorization || id == known::te ||
           id == known::host || id == known::expect || id == known::content_length;
}

}  // namespace

void borrow_memory(field_list& empty) {
    if (empty.text.capacity() == 0 && !spare_lists.empty()) {
        empty = std::move(spare_lists.back());
        spare_lists.pop_back();
    }
    empty.clear();
    empty.text.clear();
}

void return_memory(field_list& used) {
    constexpr std::size_t max_spare = 512;
    constexpr std::size_t largest_kept = 4096;
    const std::size_t capacity = used.text.capacity();
    if (capacity > 0 && capacity <= largest_kept && spare_lists.size() < max_spare)
        spare_lists.push_back(std::move(used));
}

void copy_fields(const field_list& from, field_list& into) {
    borrow_memory(into);
    std::size_t size = 0;
    for (const field& line : from) size += line.name.size() + line.value.size();
    into.text.resize(size);
    char* out = into.text.data();
    const auto place = [&out](std::string_view text) {
        const char* const start = out;
        out += text.copy(out, text.size());
        return std::string_view{start, text.size()};
    };
    for (const field& line : from) into.add({line.id, place(line.name), place(line.value)});
}

void incoming_block::begin(std::size_t max_size) {
    borrow_memory(gathered_);
    sizes_.clear();
    cookies_.clear();
    size_ = 0;
    max_size_ = max_size;
}

bool incoming_block::add(std::string_view name, std::string_view value) {
    // As HTTP/1.1 would count it.
    size_ += name.size() + value.size() + 4;
    if (too_large()) return size_ <= 4 * max_size_ + 65536;
    if (name == "cookie") {
        // HTTP/2 may split it, and HTTP/1.1 may not.
        cookies_.append(cookies_.empty() ? "" : "; ").append(value);
    } else {
        keep(name, value);
    }
    return true;
}

bool incoming_block::too_large() const {
    return size_ > max_size_ || sizes_.size() > max_fields;
}

void incoming_block::keep(std::string_view name, std::string_view value) {
    gathered_.text.insert(gathered_.text.end(), name.begin(), name.end());
    gathered_.text.insert(gathered_.text.end(), value.begin(), value.end());
    sizes_.emplace_back(name.size(), value.size());
}

// Views are taken only now, when the text has stopped growing.
template <class Visit>
void incoming_block::hand_over(field_list& into, Visit visit) {
    if (!cookies_.empty()) keep("cookie", cookies_);
    std::swap(into, gathered_);
    const char* next = into.text.data();
    for (const auto& [name_size, value_size] : sizes_) {
        const std::string_view name{next, name_size};
        visit(field{recognise(name), name, {next + name_size, value_size}});
        next += name_size + value_size;
    }
}

std::string_view incoming_block::read(request_head& head, bool ends) {
    std::string_view host;
    hand_over(head.fields, [&](const field& line) {
        if (line.name.starts_with(':')) {
            if (line.name == ":method") head.method = line.value;
            if (line.name == ":path") head.target = line.value;
            if (line.name == ":authority") head.authority = line.value;
        } else if (!stops_here(line.id)) {
            head.fields.add(line);
        }
        if (line.id == known::host) host = line.value;
        if (line.id == known::te) head.accepts_trailers = true;
        if (line.id == known::expect) head.expects_continue = equals_ignoring_case(line.value, "100-continue");
        if (line.id == known::content_length) head.body.length = parse_number(line.value);
    });
    head.version = "2";
    head.scheme = {};
    head.body.has_body = !ends && head.body.length != 0U;
    head.expects_continue &= head.body.has_body;
    // In HTTP/1.1, servers want to be told that these have no body.
    if (ends && (head.method == "POST" || head.method == "PUT" || head.method == "PATCH")) head.body.length = 0;
    if (head.authority.empty()) head.authority = host;

    if (!host.empty() && !equals_ignoring_case(host, head.authority)) return "Host differs from :authority";
    if (!is_authority(head.authority)) return "Host is malformed";
    if (head.method == "CONNECT") return "CONNECT needs HTTP/1.1";
    if (!head.target.starts_with('/') && !(head.target == "*" && head.method == "OPTIONS"))
        return "the request target is malformed";
    return {};
}

void incoming_block::read(response_head& head, bool ends) {
    head.body = {};
    hand_over(head.fields, [&](const field& line) {
        if (line.name == ":status") {
            head.status = static_cast<unsigned>(parse_number(line.value).value_or(0));
        } else if (line.id == known::content_length) {
            head.body.length = parse_number(line.value);
        } else if (!stops_here(line.id)) {
            head.fields.add(line);
        }
    });
    head.reason = reason_phrase(head.status);
    head.version = "2";
    head.body.has_body = !ends && head.status >= 200 && head.status != 204 && head.status != 304;
}

// A field that steers the proxy, or says who is calling, counts only in the head.
void incoming_block::read_trailers(field_list& trailers) {
    hand_over(trailers, [&](const field& line) {
        if (line.id == known::other) trailers.add(line);
    });
}

outgoing_block& outgoing_block::current() {
    thread_local outgoing_block block;
    return block;
}

outgoing_block& outgoing_block::begin() {
    text_.clear();
    fields_.clear();
    return *this;
}

outgoing_block& outgoing_block::add(std::string_view name, std::string_view value) {
    text_.append(name).append(value);
    const auto flags = static_cast<std::uint8_t>(never_repeats(name) ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE);
    fields_.push_back({nullptr, nullptr, name.size(), value.size(), flags});
    return *this;
}

outgoing_block& outgoing_block::add(const field_list& fields) {
    for (const field& line : fields) add(line.name, line.value);
    return *this;
}

// nghttp2 copies the fields, and puts their names in lower case.
std::span<const nghttp2_nv> outgoing_block::finish() {
    auto* next = reinterpret_cast<std::uint8_t*>(text_.data());
    for (nghttp2_nv& line : fields_) {
        line.name = next;
        line.value = next + line.namelen;
        next += line.namelen + line.valuelen;
    }
    return fields_;
}

}  // namespace seawall::http
