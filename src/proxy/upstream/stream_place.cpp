#include "proxy/upstream/stream_place.hpp"

#include <chrono>
#include <utility>

#include "http/text.hpp"

namespace seawall::proxy {
namespace {

const int usual_streams = config::dependency{}.streams;

bool has_json_body(const http::request_head& head) {
    return head.body.has_body && http::starts_with_ignoring_case(
                                     head.fields.only(http::known::content_type).value_or(""), "application/json");
}

}  // namespace

void stream_place::start(request& original, const dependency& to, const config::route& on, std::string_view kind,
                         instant now) {
    const config::dependency& settings = to.settings;
    const http::request_head& head = original.head;
    to_ = &to;
    kind_ = to.streams->find(kind);
    asked_ = on.stream || settings.tcp || original.asks_for_tunnel;
    reading_ = false;
    body_unread_ = head.body.has_body;
    const bool may_stream = kind_ != nullptr || settings.timeout.first_event || settings.streams != usual_streams;
    if (asked_ || !may_stream) return;
    asked_ = route::asks_for_stream(head);
    // What is read ahead must be kept, and a large body is not.
    reading_ = !asked_ && has_json_body(head) && !head.expects_continue && head.body.length <= upload::max_kept;
    if (!reading_) return;
    flag_ = {};
    offset_ = 0;
    reads_until_ = now + std::chrono::milliseconds{250};
}

stream_place::forecast stream_place::foresee(request& original, instant now) {
    while (reading_ && original.body.reserve_next_part()) {
        const http::body_part part = original.body.read(offset_);
        offset_ += part.data.size();
        asked_ = flag_.read(part.data);
        body_unread_ = part.state != http::progress::done;
        if (!asked_ && part.state == http::progress::wait && now < reads_until_) return forecast::pending;
        reading_ = !asked_ && part.state == http::progress::more;
    }
    reading_ = false;
    if (asked_) return forecast::stream;
    if (kind_ == nullptr || (body_unread_ && has_json_body(original.head))) return forecast::plain;
    body_unread_ = false;
    return !kind_->has_plain_answers && kind_->unasked >= stream_record::enough ? forecast::stream : forecast::plain;
}

bool stream_place::take() {
    held_ = held_ || to_->streams->take_place(to_->settings.streams);
    return held_;
}

void stream_place::leave() {
    if (std::exchange(held_, false)) to_->streams->leave_place();
}

stream_record& stream_place::note_stream(std::string_view kind, instant now) {
    // The first of a kind were not looked at, and so may have asked.
    if (kind_ != nullptr && !asked_ && !body_unread_) stream_record::count(kind_->unasked);
    return to_->streams->add(kind, now);
}

void stream_place::note_plain_answer() {
    if (kind_ != nullptr && !asked_ && !kind_->has_plain_answers) kind_->has_plain_answers = true;
}

}  // namespace seawall::proxy
