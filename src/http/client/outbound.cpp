#include "http/client/outbound.hpp"

#include <algorithm>
#include <iterator>

#include "http/h1/stream.hpp"

namespace seawall::http {

// Owned by its stream's user, or by the pool while it is idle.
class outbound::connection final : public http1_stream<client_stream>, public entry {
public:
    connection(outbound& owner, const destination& where) : http1_stream{owner.loop_, where.peer}, owner_{owner} {
        key = owner.wanted_;
        one_of_many_ = where.one_of_many;
        negotiates_ = where.tls != nullptr && where.protocol == protocol::negotiated;
        if (where.tls != nullptr) socket_.secure(tls_session_for(where));
    }

    // Input on an idle connection is a close, or a response to nothing. Either makes it useless.
    bool still_usable(bool ask_kernel) {
        const bool spoke = ask_kernel ? socket_.probe() : socket_.receive();
        return !spoke && !socket_.hung_up() && owner_.loop_.now() < idle_until_;
    }

    bool may_close_unannounced() const {
        return !announced_ && owner_.loop_.now() - socket_.last_activity() > safe_idle_time;
    }

    bool is_one_of_many() const { return one_of_many_; }

    void begin_reuse() {
        timer_.cancel();
        reused_ = true;
        heard_ = wrote_all_ = keep_alive_ = false;
        sent_before_ = socket_.bytes_sent();
    }

    progress connecting() const override {
        if (handed_over_) return progress::more;
        if (socket_.connected()) return progress::done;
        return socket_.exhausted() ? progress::broken : progress::wait;
    }

    int error() const override { return socket_.error(); }
    tls::failure handshake_failure() const override { return tls::failure_of(socket_); }

    void keep_up(std::optional<duration> keep_alive, duration max_age) override {
        if (keep_alive && !reused_) socket_.keep_alive(*keep_alive);
        retire_at_ = std::min(retire_at_, opened_ + max_age);
    }

    void begin_request(std::string_view method, std::string_view target, std::string_view authority) override {
        keep_alive_ = false;  // what the answer to a CONNECT said no longer holds
        head_request_ = method == "HEAD";
        socket_.await_message();
        socket_.output.append(method, " ", target, " HTTP/1.1\r\nHost: ", authority, "\r\n");
    }

    void pass_on_wishes(const request_head& original) override {
        if (original.expects_continue) add_field("Expect", "100-continue");
        if (original.accepts_trailers) socket_.output.append("TE: trailers\r\nConnection: TE\r\n");
        if (!original.upgrade.empty())
            socket_.output.append("Connection: Upgrade\r\nUpgrade: ", original.upgrade, "\r\n");
    }

    void end_head(const framing& body) override {
        write_framing(body.length, body.has_body && !body.length ? body_form::chunked : body_form::counted);
    }

    progress read_head(response_head& head) override {
        do {
            if (socket_.input.empty()) continue;
            heard_ = true;
            const parsed_head parsed = parser_.parse(socket_.input.view(), max_response_head, head);
            if (parsed.state == parsed_head::complete) return accept(parsed, head);
            if (parsed.state != parsed_head::incomplete) return progress::malformed;
        } while (socket_.receive());
        return socket_.exhausted() ? progress::broken : progress::wait;
    }

    bool sent_anything() const override { return socket_.bytes_sent() > sent_before_ && !handshake_failure(); }
    bool lost_to_idle_close() const override { return reused_ && !heard_ && socket_.exhausted(); }

private:
    progress accept(const parsed_head& parsed, response_head& head) {
        socket_.input.consume(parsed.size);
        if (head.status < 200) return progress::done;

        if (head_request_) head.body.has_body = false;
        decoder_.start(head.body, parsed.chunked);
        keep_alive_ = parsed.keep_alive;
        idle_time_ = max_idle_time;
        announced_ = parsed.keep_alive_seconds.has_value();
        if (parsed.keep_alive_seconds) {
            const std::chrono::seconds promised{std::min<std::uint64_t>(*parsed.keep_alive_seconds, 60)};
            idle_time_ = std::min(idle_time_, duration{promised} / 2);
        }
        return progress::done;
    }

    void on_ready() override {
        if (negotiates_ && socket_.connected()) {
            negotiates_ = false;
            handed_over_ = tls::session_of(socket_)->chose_http2();
            if (handed_over_) owner_.shared_.adopt(socket_, key);
        }
        if (user_ != nullptr) return user_->on_ready();
        if (still_usable(false)) return;
        owner_.remove_idle(*this);
        delete this;
    }

    void release() override {
        user_ = nullptr;
        idle_until_ = std::min(retire_at_, owner_.loop_.now() + idle_time_);
        const bool clean =
            keep_alive_ && wrote_all_ && socket_.output.empty() && decoder_.done() && socket_.input.empty();
        if (!clean || !still_usable(false) || owner_.idle_.size() >= max_idle) {
            // Otherwise the kernel would go on trying to deliver an upload that nobody waits for.
            if (!socket_.output.empty()) socket_.reset_on_close();
            delete this;
            return;
        }
        socket_.input.clear();
        timer_.set(idle_until_);
        owner_.idle_.insert(*this);
        if (!one_of_many_) return;
        owner_.idle_of_many_.push_back(*this);
        if (owner_.idle_of_many_.size() <= max_idle_of_many) return;
        auto& oldest = static_cast<connection&>(owner_.idle_of_many_.front());
        owner_.remove_idle(oldest);
        delete &oldest;
    }

    outbound& owner_;
    std::uint64_t sent_before_ = 0;
    duration idle_time_{};
    instant idle_until_;
    const instant opened_ = owner_.loop_.now();
    instant retire_at_ = instant::max();
    bool head_request_ = false;
    bool one_of_many_ = false;
    bool reused_ = false;
    bool heard_ = false;
    bool announced_ = false;  // the peer has said how long it keeps an idle connection
    bool negotiates_ = false;
    bool handed_over_ = false;  // to the HTTP/2 pool, as the handshake chose
};

outbound::~outbound() {
    idle_of_many_.clear();
    idle_.clear_and_dispose([](entry* idle) { delete static_cast<connection*>(idle); });
}

stream_ptr<client_stream> outbound::open(const destination& where, reuse policy, io::observer& user) {
    wanted_.peer = where.peer;
    wanted_.tls_id = where.tls != nullptr ? where.tls->id : 0;
    wanted_.server_name = where.server_name;
    wanted_.owner = where.owner;
    if (where.protocol == protocol::http2 || (where.protocol == protocol::negotiated && where.tls != nullptr)) {
        if (auto stream = shared_.open(where, wanted_, policy != reuse::any)) {
            stream->observe(user);
            return stream;
        }
    }
    connection* chosen = nullptr;
    while (policy != reuse::never && (chosen = take_idle(wanted_, policy)) != nullptr) {
        if (chosen->still_usable(policy == reuse::checked)) {
            chosen->begin_reuse();
            break;
        }
        delete chosen;
    }
    if (chosen == nullptr) chosen = new connection{*this, where};
    chosen->observe(user);
    return stream_ptr<client_stream>{chosen};
}

// The most recently used, so that a surplus grows old and expires.
outbound::connection* outbound::take_idle(const pool_key& key, reuse policy) {
    const auto after = idle_.upper_bound(key);
    if (after == idle_.begin() || std::prev(after)->key != key) return nullptr;
    auto& newest = static_cast<connection&>(*std::prev(after));
    if (policy == reuse::checked && newest.may_close_unannounced()) return nullptr;
    remove_idle(newest);
    return &newest;
}

void outbound::remove_idle(connection& idle) {
    idle_.erase(idle_.iterator_to(idle));
    if (idle.is_one_of_many()) idle_of_many_.erase(idle_of_many_.iterator_to(idle));
}

}  // namespace seawall::http
