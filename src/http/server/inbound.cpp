#include "http/server/inbound.hpp"

#include <algorithm>
#include <utility>

#include "http/h1/stream.hpp"
#include "tls/session.hpp"

namespace seawall::http {
namespace {

// An unread request body up to this size is skipped, to keep the connection.
constexpr std::uint64_t max_skipped_body = std::uint64_t{64} * 1024;
constexpr duration newcomer_grace = std::chrono::seconds{1};
constexpr int reads_per_turn = 16;

}  // namespace

// Owns itself: it lives until the connection ends, but never ends while its stream is in use.
class inbound::connection final : public http1_stream<server_stream>, public entry {
public:
    connection(inbound& owner, io::descriptor accepted, const peer& caller)
        : http1_stream{owner.loop_, std::move(accepted)}, owner_{owner}, caller_{caller} {
        owner_.connections_.push_back(*this);
        newcomer_.self = this;
        owner_.newcomers_.push_back(newcomer_);
        timer_.set(socket_.exhausted() ? since_ : head_deadline());
    }

    // A response that ends at the close would look whole without its last bytes.
    ~connection() override {
        if (!socket_.output.empty()) socket_.reset_on_close();
    }

    // The handshake is part of the first head, and so has `header_timeout`.
    void secure(std::shared_ptr<const tls::server_context> tls) {
        socket_.secure(std::make_unique<tls::session>(std::move(tls), caller_.ip_text));
    }

    void reject(rejection why, std::string_view detail) {
        begin_serving({});
        must_linger_ = true;
        owner_.handler_.on_rejected(stream_ptr<server_stream>{this}, why, detail);
    }

    bool evict_if_stalled() {
        if (now() < since_ + newcomer_grace) return false;
        // Its descriptor is wanted at once, so it does not linger.
        begin_serving({});
        evicted_ = true;
        owner_.handler_.on_rejected(stream_ptr<server_stream>{this}, rejection::head_too_slow,
                                    "the head was slow, and its connection was needed for another caller");
        return true;
    }

    void notice_drain() override {
        if (phase_ != phase::serving) timer_.soon();
    }

    const peer& caller() const override { return caller_; }
    bool caller_left() const override { return socket_.hung_up(); }

    void send_interim(unsigned status, const field_list& fields) override {
        if (http_1_0_ || (status == 100 && !std::exchange(awaits_continue_, false))) return;
        write_status_line(status, reason_phrase(status));
        for (const field& line : fields) add_field(line.name, line.value);
        socket_.flush("\r\n");
    }

    void begin_response(unsigned status, std::string_view reason) override {
        status_ = status;
        // Whatever the tunnel, Seawall knows it by 101. A CONNECT's caller knows it by 200.
        connect_&& status == 101 ? write_status_line(200, "Connection established") : write_status_line(status, reason);
    }

    void close_afterwards() override {
        keep_alive_ = false;
        must_linger_ = true;
    }

    void end_head(const framing& body) override {
        if (status_ == 101) return write_framing(std::nullopt, body_form::none);
        body_form form = http_1_0_ ? body_form::until_close : body_form::chunked;
        if (body.length) form = body_form::counted;
        if (head_request_ || status_ == 204 || status_ == 304) form = body_form::none;

        // A caller that was never told to continue may or may not send its body, so the next bytes are ambiguous.
        const bool can_skip_body = decoder_.done() || (!awaits_continue_ && decoder_.ends_within(max_skipped_body));
        if (keep_alive_ && (owner_.draining_ || !can_skip_body || form == body_form::until_close)) {
            keep_alive_ = false;
            must_linger_ = true;
        }
        if (!keep_alive_ || http_1_0_) add_field("Connection", keep_alive_ ? "keep-alive" : "close");
        write_framing(status_ == 204 ? std::nullopt : body.length, form);
        awaits_continue_ = false;
    }

private:
    enum class phase : std::uint8_t { idle, reading_head, serving, finishing, lingering };

    void on_ready() override {
        switch (phase_) {
            case phase::idle:
            case phase::reading_head: return read_request();
            case phase::serving: return user_->on_ready();
            case phase::finishing: return finish();
            case phase::lingering: return linger();
        }
    }

    void release() override {
        if (wrote_all_ && !keep_alive_) socket_.close_after_output();
        evicted_ ? socket_.flush() : flush();
        if (!wrote_all_ || evicted_) {
            if (writing_ == body_form::until_close) socket_.reset_on_close();
            return close();
        }
        enter(phase::finishing);
        finish();
    }

    void read_request() {
        if (parse_request()) return;
        // A request that the loop has not reported yet must not be lost to a timeout.
        const bool overdue = now() >= head_deadline();
        for (int turn = 0; turn < reads_per_turn && (overdue ? socket_.probe() : socket_.receive()); ++turn) {
            if (parse_request()) return;
        }
        socket_.input.trim();
        if (socket_.exhausted()) return close();
        if (now() < head_deadline()) return timer_.set(socket_.may_read() ? now() : head_deadline());
        if (socket_.input.empty()) return close();
        reject(rejection::head_too_slow, "the head did not arrive within header_timeout");
    }

    // True if the handler has been called, after which this connection may be gone.
    bool parse_request() {
        if (phase_ == phase::idle && !socket_.input.empty()) enter(phase::reading_head);
        while (socket_.input.view().starts_with("\r\n")) socket_.input.consume(2);
        if (socket_.input.empty() || socket_.input.view() == "\r") return false;

        if (socket_.tls() != nullptr && !std::exchange(caller_.secure, true)) {
            std::string shown = tls::session_of(socket_)->peer_certificate();
            if (!shown.empty()) caller_.certificate = std::make_shared<const std::string>(std::move(shown));
        }
        // With or without ALPN, HTTP/2 begins with a preface that is no HTTP/1.1 request.
        if (status_ == 0 && socket_.input.view().starts_with("PRI * HTTP/2")) {
            owner_.serve_http2(socket_, caller_);
            delete this;
            return true;
        }
        request_head& head = owner_.head_;
        const parsed_head parsed = parser_.parse(socket_.input.view(), owner_.limits.max_header, head);
        if (parsed.state == parsed_head::incomplete) return false;
        if (parsed.state != parsed_head::complete) {
            reject(parsed.state == parsed_head::too_large ? rejection::head_too_large : rejection::malformed,
                   parsed.problem);
            return true;
        }
        begin_serving(parsed);
        socket_.input.consume(parsed.size);
        socket_.input.trim();
        decoder_.start(head.body, parsed.chunked);
        awaits_continue_ = head.expects_continue;
        // If it is refused, what it has sent ahead must not be read as a request.
        connect_ = head.method == "CONNECT";
        if (connect_) close_afterwards();
        owner_.handler_.on_request(stream_ptr<server_stream>{this}, head);
        return true;
    }

    void begin_serving(const parsed_head& parsed) {
        newcomer_.unlink();
        phase_ = phase::serving;
        timer_.cancel();
        head_request_ = socket_.input.view().starts_with("HEAD ");
        http_1_0_ = parsed.http_1_0;
        keep_alive_ = parsed.keep_alive;
        wrote_all_ = false;
        writing_ = body_form::none;
    }

    instant head_deadline() const {
        const instant deadline =
            since_ + (phase_ == phase::idle ? owner_.limits.idle_timeout : owner_.limits.header_timeout);
        const bool hurried = owner_.draining_ && !owner_.patient_ && socket_.input.empty();
        return hurried ? std::min(deadline, since_ + drain_silence) : deadline;
    }

    // Sends the rest of the response and skips the rest of the request. Both are short, so there is one deadline.
    void finish() {
        // A caller may read nothing until it has sent everything.
        const bool skipped = keep_alive_ ? skip_body() : discard_input();
        if (!socket_.can_send()) return close();
        if (!socket_.output.empty() || (keep_alive_ && !skipped)) {
            const instant deadline = since_ + owner_.limits.idle_timeout;
            if (now() >= deadline || (socket_.output.empty() && socket_.exhausted())) return close();
            return timer_.set(!skipped && socket_.may_read() ? now() : deadline);
        }
        if (keep_alive_) {
            socket_.input.trim();
            socket_.await_message();
            enter(socket_.input.empty() ? phase::idle : phase::reading_head);
            const bool more = !socket_.input.empty() || socket_.may_read() || socket_.hung_up();
            return timer_.set(more ? now() : head_deadline());
        }
        if (!must_linger_ && decoder_.done()) return close();
        socket_.shut_down_output();
        enter(phase::lingering);
        linger();
    }

    bool skip_body() {
        progress state = decoder_.done() ? progress::done : progress::more;
        while (state == progress::more) state = read_body(owner_.discarded_trailers_).state;
        return state == progress::done;
    }

    // True if there is none left for now.
    bool discard_input() {
        for (int turn = 0; turn < reads_per_turn; ++turn) {
            must_linger_ |= !socket_.input.empty();
            socket_.input.clear();
            if (!socket_.receive()) return true;
        }
        return false;
    }

    void linger() {
        const bool caught_up = discard_input();
        const instant deadline = std::min(since_ + linger_total, std::max(since_, last_activity()) + linger_silence);
        if (socket_.exhausted() || now() >= deadline) return close();
        timer_.set(caught_up ? deadline : now());
    }

    void write_status_line(unsigned status, std::string_view reason) {
        socket_.output.append("HTTP/1.1 ", digits{status}, " ", reason, "\r\n");
    }

    void enter(phase next) {
        phase_ = next;
        since_ = now();
    }

    instant now() const { return owner_.loop_.now(); }

    void close() {
        request_handler& handler = owner_.handler_;
        delete this;
        handler.on_connection_closed();
    }

    inbound& owner_;
    peer caller_;
    newcomer newcomer_;
    instant since_ = now();
    unsigned status_ = 0;
    phase phase_ = phase::reading_head;
    bool http_1_0_ = false;
    bool head_request_ = false;
    bool connect_ = false;
    bool awaits_continue_ = false;
    bool must_linger_ = false;
    bool evicted_ = false;
};

inbound::~inbound() {
    connections_.clear_and_dispose(std::default_delete<entry>{});
}

void inbound::serve(io::descriptor accepted, const peer& caller, std::shared_ptr<const tls::server_context> tls) {
    auto* made = new connection{*this, std::move(accepted), caller};
    if (tls) made->secure(std::move(tls));
}

void inbound::turn_away(io::descriptor accepted, const peer& caller) {
    (new connection{*this, std::move(accepted), caller})
        ->reject(rejection::too_many_connections,
                 "there are more connections than max_connections, or the file descriptors, allow");
}

bool inbound::evict_stalled() {
    return !newcomers_.empty() && newcomers_.front().self->evict_if_stalled();
}

void inbound::drain(bool patient) {
    patient_ = patient;
    draining_ = true;
    for (entry& open : connections_) open.notice_drain();
}

}  // namespace seawall::http
