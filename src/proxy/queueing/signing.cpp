#include "proxy/queueing/signing.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <vector>

#include <fmt/format.h>

#include "http/text.hpp"
#include "identity/key.hpp"
#include "net/base64.hpp"

namespace seawall::proxy {
namespace {

constexpr std::string_view webhook_id_field = "webhook-id";

bool has_line(const http::field_list& fields, std::string_view name) {
    return std::ranges::any_of(fields,
                               [name](const http::field& line) { return http::equals_ignoring_case(line.name, name); });
}

// A client may send several on lines of their own, or join them with commas or spaces.
std::vector<std::string_view> own_secrets(const http::field_list& fields) {
    std::vector<std::string_view> secrets;
    for (const http::field& line : fields) {
        if (!http::equals_ignoring_case(line.name, config::signing_secret_field)) continue;
        for (std::string_view rest = line.value; !rest.empty();) {
            const std::string_view next = rest.substr(0, rest.find_first_of(", \t"));
            if (!next.empty()) secrets.push_back(next);
            rest.remove_prefix(std::min(rest.size(), next.size() + 1));
        }
    }
    return secrets;
}

// A full stop would let one signed text stand for another id and time.
bool is_webhook_id(std::string_view id) {
    constexpr std::size_t longest = 256;
    const auto fits = [](char letter) { return letter > ' ' && letter <= '~' && letter != '.'; };
    return !id.empty() && id.size() <= longest && std::ranges::all_of(id, fits);
}

// Whoever has a message's own id may read its state, so the customer gets a digest of it.
std::string webhook_id_of(const message& stored, const http::field_list& fields) {
    if (const auto given = fields.only(webhook_id_field); given && is_webhook_id(*given)) return std::string{*given};
    std::string id = "msg_";
    for (const char byte : identity::hmac("HS256", stored.id, webhook_id_field).substr(0, 16))
        fmt::format_to(std::back_inserter(id), "{:02x}", static_cast<unsigned char>(byte));
    return id;
}

}  // namespace

std::optional<std::string_view> signing_mistake(const http::field_list& fields, const config::queue_settings& queue) {
    const bool brings_secrets = has_line(fields, config::signing_secret_field);
    if (!queue.sign && brings_secrets) return "Seawall-Signing-Secret was given, but the queue has no `sign`";
    if (!queue.sign) return std::nullopt;
    if (!brings_secrets && queue.sign->secrets.empty())
        return "Seawall-Signing-Secret is required, since the queue signs and has no secrets of its own";

    const std::vector<std::string_view> secrets = own_secrets(fields);
    const auto is_valid = [](std::string_view each) { return config::signing_key_in(each).has_value(); };
    if (brings_secrets && (secrets.empty() || secrets.size() > config::signing_settings::max_secrets ||
                           !std::ranges::all_of(secrets, is_valid))) {
        return "Seawall-Signing-Secret must be 1 to 8 secrets, each whsec_ and then 24 to 64 bytes in base64";
    }
    if (has_line(fields, webhook_id_field) && !is_webhook_id(fields.only(webhook_id_field).value_or("")))
        return "webhook-id must be one value of 1 to 256 ASCII characters, with no space or full stop";
    return std::nullopt;
}

bool is_to_be_signed(const http::field_list& fields, const config::queue_settings& queue) {
    return queue.sign || has_line(fields, config::signing_secret_field);
}

std::optional<std::string> signature_lines(const message& stored, const http::field_list& fields,
                                           const config::queue_settings& queue, timestamp now) {
    std::vector<std::string_view> secrets = own_secrets(fields);
    if (secrets.empty() && queue.sign) secrets.assign(queue.sign->secrets.begin(), queue.sign->secrets.end());

    const std::string id = webhook_id_of(stored, fields);
    const auto seconds = std::chrono::floor<std::chrono::seconds>(now).time_since_epoch().count();
    const std::string signed_text = fmt::format("{}.{}.", id, seconds).append(stored.payload);
    std::string signatures;
    for (const std::string_view each : secrets) {
        if (const auto key = config::signing_key_in(each))
            signatures.append(" v1,").append(net::to_base64(identity::hmac("HS256", *key, signed_text)));
    }
    if (signatures.empty()) return std::nullopt;
    return fmt::format("webhook-id: {}\r\nwebhook-timestamp: {}\r\nwebhook-signature:{}\r\n", id, seconds, signatures);
}

}  // namespace seawall::proxy
