// Gives every response of a route the headers that the route asks for: `response_headers`, `cors` and `show_quota`.
// It is nearer to the caller than the cache is, so nothing that it writes is stored or shared.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proxy/request/request.hpp"

namespace seawall::proxy {

// Reused. From `start`, it takes the place of the request's caller until that is let go.
class response_editor final : public http::server_stream {
public:
    static bool is_needed(const config::route& on) {
        return on.cors || on.show_quota || !on.varies_by.empty() || !on.response_headers.set.empty() ||
               !on.response_headers.remove.empty();
    }

    // `cors` is the route's, or null to leave that to the dependency.
    void start(request& original, const config::route& on, const config::cors_settings* cors);
    void note_quota(const config::limit& limit, std::int64_t remaining) {
        limit_ = &limit;
        remaining_ = remaining;
    }
    // The response is Seawall's own, so what the route says of its content's type and lifetime does not hold.
    void note_own_answer() { is_own_ = true; }

    void add_field(std::string_view name, std::string_view value) override;
    void end_head(const http::framing& body) override;

    const http::peer& caller() const override { return real_->caller(); }
    bool caller_left() const override { return real_->caller_left(); }
    bool congested() const override { return real_->congested(); }
    instant last_activity() const override { return real_->last_activity(); }
    io::socket* bare_socket() override { return real_->bare_socket(); }
    http::body_part read_body(http::field_list& trailers) override { return real_->read_body(trailers); }
    void observe(io::observer& target) override { real_->observe(target); }
    void send_interim(unsigned status, const http::field_list& fields) override { real_->send_interim(status, fields); }
    void begin_response(unsigned status, std::string_view reason) override { real_->begin_response(status, reason); }
    void close_afterwards() override { real_->close_afterwards(); }
    void write_body(std::string_view data) override { real_->write_body(data); }
    void end_body(const http::field_list& trailers) override { real_->end_body(trailers); }
    void flush() override { real_->flush(); }

private:
    void release() override { real_.reset(); }
    bool applies_to(std::string_view name) const;
    void pass_on(std::string_view name, std::string_view value);
    void write_cors_fields();

    http::stream_ptr<http::server_stream> real_;
    const config::route* route_ = nullptr;
    const config::cors_settings* cors_ = nullptr;
    std::string_view origin_;
    bool is_preflight_ = false;
    const config::limit* limit_ = nullptr;
    std::int64_t remaining_ = 0;
    bool is_own_ = false;
    // These two lists are gathered, and each is sent as one field.
    std::string vary_;
    std::string exposed_;
};

// Follows `begin_response` on a caller that an editor stands in for, and ends the response.
void write_preflight(http::server_stream& caller, const config::cors_settings& cors, const http::request_head& asked);

}  // namespace seawall::proxy
