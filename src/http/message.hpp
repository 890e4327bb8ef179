// The heads of requests and responses, whatever protocol carried them. They hold only what goes end to end: framing
// and hop-by-hop fields have been interpreted and removed.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace seawall::http {

// Fields that the proxy acts on. A name is compared once, when it is parsed.
enum class known : std::uint8_t {
    other,
    age,
    authorization,
    cache_control,
    client_cert,
    connection,
    content_length,
    content_type,
    cookie,
    date,
    expect,
    grpc_timeout,
    host,
    idempotency_key,
    keep_alive,
    max_forwards,
    proxy_authenticate,
    proxy_authorization,
    proxy_connection,
    retry_after,
    seawall_attempt,
    seawall_claims,
    seawall_no_retry,
    seawall_timeout_ms,
    set_cookie,
    te,
    transfer_encoding,
    upgrade,
    via,
    x_forwarded_for,
    x_forwarded_host,
    x_forwarded_proto,
    x_request_id,
};

known recognise(std::string_view name);

struct field {
    known id = known::other;
    std::string_view name;
    std::string_view value;
};

// Fields in the order they came, with the text that they point into. Swapping or moving keeps views valid.
class field_list {
public:
    field_list() = default;
    field_list(field_list&&) = default;
    field_list& operator=(field_list&&) = default;

    auto begin() const { return fields_.begin(); }
    auto end() const { return fields_.end(); }
    std::size_t size() const { return fields_.size(); }
    bool empty() const { return fields_.empty(); }

    bool has(known id) const { return (present_ & bit(id)) != 0; }
    bool has(std::string_view name) const;
    // The field's value; nothing if it is missing or repeated.
    std::optional<std::string_view> only(known id) const { return has(id) ? find_only(id) : std::nullopt; }
    std::optional<std::string_view> only(std::string_view name) const;
    // Whether any line of a list-valued field holds `token`.
    bool lists(known id, std::string_view token) const;

    void add(const field& line) {
        fields_.push_back(line);
        present_ |= bit(line.id);
    }
    void remove(std::string_view name);
    void remove(known id);
    void clear();

    std::vector<char> text;

private:
    static constexpr std::uint64_t bit(known id) { return std::uint64_t{1} << static_cast<unsigned>(id); }
    std::optional<std::string_view> find_only(known id) const;

    std::vector<field> fields_;
    std::uint64_t present_ = 0;
};

inline constexpr std::size_t max_fields = 1000;  // in one head

struct framing {
    bool has_body = false;
    // Content-Length. The answer to HEAD can have one without a body; a streamed body has none.
    std::optional<std::uint64_t> length{};
};

struct request_head {
    std::string_view method;
    std::string_view target;     // path and query, even if the request gave a whole URL; or `*`
    std::string_view authority;  // empty only in HTTP/1.0
    std::string_view version;    // as Via wants it: 1.1
    std::string_view upgrade;    // the protocols that it asks to switch to, if Seawall relays them
    std::string_view scheme;     // if the request gave a whole URL, as one to a proxy does
    bool expects_continue = false;
    bool accepts_trailers = false;
    framing body;
    field_list fields;
};

struct response_head {
    unsigned status = 0;
    std::string_view reason;
    std::string_view version;
    std::string_view upgrade;  // with 101, the protocol that follows
    framing body;
    field_list fields;
};

std::string_view reason_phrase(unsigned status);
// A host, with or without a port.
bool is_authority(std::string_view text);
// The authority without its port, and without the dot that may end a name.
std::string_view host_of(std::string_view authority);

}  // namespace seawall::http
