#include "sidecar/dialer.hpp"

#include <algorithm>
#include <cerrno>

namespace seawall::sidecar {

using http::progress;

void dialer::start(const endpoint& where, http::reuse policy, instant deadline) {
    where_ = &where;
    policy_ = policy;
    deadline_ = deadline;
    alternative_ = 0;
}

progress dialer::advance(http::stream_ptr<http::client_stream>& stream, instant now) {
    for (;; ++alternative_) {
        if (!stream) {
            choice_ = where_->host.choose(alternative_, now);
            if (choice_.pending && now < deadline_) {
                wake_at_ = std::min(deadline_, now + std::chrono::milliseconds{5});
                return progress::wait;
            }
            if (!choice_.ip) return give_up(0);
            // An address that swallows packets must leave time for the next one.
            wake_at_ = choice_.last ? deadline_ : now + (deadline_ - now) / 2;
            stream = connections_.open({*choice_.ip, where_->settings.address.port}, policy_, user_);
        }
        const progress state = stream->connecting();
        if (state == progress::done && alternative_ > 0) where_->host.prefer(*choice_.ip);
        if (state == progress::done || (state == progress::wait && now < wake_at_)) return state;

        const int error = state == progress::wait ? ETIMEDOUT : stream->error();
        stream.reset();
        if (choice_.last) return give_up(error);
    }
}

progress dialer::give_up(int error) {
    const auto because = [](std::string_view detail, std::string_view proxy_error) {
        return problem{.reason = ending::connect_failed, .detail = detail, .proxy_error = proxy_error};
    };
    switch (error) {
        case 0: failure_ = because("the endpoint's name has no address", "dns_error"); break;
        case ECONNREFUSED: failure_ = because("the connection was refused", "connection_refused"); break;
        case ETIMEDOUT:
            failure_ = because("there was no connection within timeout.connect", "connection_timeout");
            break;
        case EMFILE:
        case ENFILE: failure_ = because("the sidecar is out of file descriptors", "proxy_internal_error"); break;
        default: failure_ = {.reason = ending::connect_failed};
    }
    return progress::broken;
}

}  // namespace seawall::sidecar
