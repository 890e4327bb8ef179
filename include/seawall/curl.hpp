// A libcurl transfer as an attempt: it keeps the deadline, stops when told, and classifies itself. Link seawall::curl.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <curl/curl.h>

#include <seawall/pipeline.hpp>

namespace seawall {

struct curl_reply {
    CURLcode code = CURLE_OK;  // CURLE_FILESIZE_EXCEEDED for a body past `max_body`
    long status = 0;
    std::string body{};
    seawall::outcome outcome{};
    detail::sent_request request{};
};

namespace detail {

inline constexpr std::size_t default_max_body = std::size_t{64} << 20;

// What one transfer has sent and heard, and what that means. The handle points to it until the transfer ends.
class curl_transfer {
public:
    curl_transfer(CURL* handle, const attempt& current, std::size_t max_body) : handle_{handle}, room_{max_body} {
        curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(current.remaining_ms()));
        curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, &take);
        curl_easy_setopt(handle, CURLOPT_WRITEDATA, this);
        curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, &before_request);
        curl_easy_setopt(handle, CURLOPT_PREREQDATA, this);
    }
    curl_transfer(const curl_transfer&) = delete;
    curl_transfer& operator=(const curl_transfer&) = delete;

    curl_reply reply(CURLcode code, attempt& current) {
        curl_reply made{.code = stopped_for_ == CURLE_OK ? code : stopped_for_,
                        .status = info<long>(handle_, CURLINFO_RESPONSE_CODE),
                        .body = std::move(body_)};
        const bool answered = made.code == CURLE_OK || made.code == CURLE_HTTP_RETURNED_ERROR;
        made.outcome = answered ? judge_status(made.status) : judge_error(made.code, sent_);
        if (made.outcome.sent) made.request = sent_request{current};
        return made;
    }

    // The code for a transfer that was cut short because its attempt was told to stop.
    static CURLcode why_stopped(const attempt& current) {
        return current.remaining() == duration::zero() ? CURLE_OPERATION_TIMEDOUT : CURLE_ABORTED_BY_CALLBACK;
    }

private:
    static std::size_t take(char* bytes, std::size_t /*always 1*/, std::size_t size, void* self) noexcept {
        curl_transfer& made = *static_cast<curl_transfer*>(self);
        if (size > made.room_ - made.body_.size()) {
            made.stopped_for_ = CURLE_FILESIZE_EXCEEDED;
            return 0;
        }
        made.body_.append(bytes, size);
        return size;
    }

    // When a kept connection closes without an answer, libcurl sends the request again, even a POST. That is for
    // the pipeline to decide. A request that follows an answer, such as a redirect, goes ahead.
    static int before_request(void* self, char* /*ip*/, char* /*own ip*/, int /*port*/, int /*own port*/) noexcept {
        curl_transfer& made = *static_cast<curl_transfer*>(self);
        const long heard = info<long>(made.handle_, CURLINFO_HEADER_SIZE);
        const bool unanswered = std::exchange(made.heard_, heard) == heard;
        if (!std::exchange(made.sent_, true) || !unanswered) return CURL_PREREQFUNC_OK;
        made.stopped_for_ = CURLE_GOT_NOTHING;
        return CURL_PREREQFUNC_ABORT;
    }

    [[nodiscard]] outcome judge_status(long status) const {
        // A protocol without statuses, such as file:, gives 0.
        if (status == 0) return {};
        outcome how = classify_http(static_cast<int>(status));
        if (how.verdict == verdict::success) return how;
        if (const auto seconds = info<curl_off_t>(handle_, CURLINFO_RETRY_AFTER); seconds > 0) {
            how.retry_after =
                std::chrono::seconds{std::min<curl_off_t>(seconds, longest_duration / std::chrono::seconds{1})};
        }
        curl_header* mark = nullptr;
        how.retried = curl_easy_header(handle_, "Seawall-No-Retry", 0, CURLH_HEADER, -1, &mark) == CURLHE_OK;
        return how;
    }

    static outcome judge_error(CURLcode code, bool sent) {
        switch (code) {
            // Our own doing.
            case CURLE_ABORTED_BY_CALLBACK:
            case CURLE_BAD_FUNCTION_ARGUMENT:
            case CURLE_FAILED_INIT:
            case CURLE_OUT_OF_MEMORY:
            case CURLE_READ_ERROR:
            case CURLE_URL_MALFORMAT: return {.verdict = verdict::neutral, .sent = sent};
            // The same would happen again.
            case CURLE_FILESIZE_EXCEEDED:
            case CURLE_PEER_FAILED_VERIFICATION:
            case CURLE_UNSUPPORTED_PROTOCOL:  // also what an answer that is not HTTP gives
            case CURLE_TOO_MANY_REDIRECTS: return {.verdict = verdict::failure, .sent = sent};
            default:
                return {.verdict = verdict::failure,
                        .retry = true,
                        .sent = sent,
                        .timed_out = code == CURLE_OPERATION_TIMEDOUT};
        }
    }

    template <class Value>
    static Value info(CURL* easy, CURLINFO what) {
        Value value{};
        curl_easy_getinfo(easy, what, &value);
        return value;
    }

    CURL* handle_;
    std::size_t room_;
    std::string body_;
    bool sent_ = false;
    long heard_ = 0;  // bytes of headers before the latest request
    CURLcode stopped_for_ = CURLE_OK;
};

}  // namespace detail

// One transfer at a time. It keeps its connections open between them.
class curl_client {
public:
    explicit curl_client(std::size_t max_body = detail::default_max_body) : max_body_{max_body} {}

    // Set the URL and any other option here. `perform` sets TIMEOUT_MS, NOSIGNAL, WRITE* and PREREQ*.
    [[nodiscard]] CURL* handle() const { return easy_.get(); }

    curl_reply perform(attempt& current) {
        detail::curl_transfer made{handle(), current, max_body_};
        return made.reply(transfer(current), current);
    }

private:
    // The multi interface, because curl_easy_perform may take a second to notice a stop.
    CURLcode transfer(attempt& current) {
        CURLM* multi = multi_.get();
        if (curl_multi_add_handle(multi, handle()) != CURLM_OK) return CURLE_FAILED_INIT;
        const std::stop_token stop = current.stop_token();
        const std::stop_callback wake{stop, [multi] { curl_multi_wakeup(multi); }};
        int running = 1;
        CURLMcode state = CURLM_OK;
        do {
            state = curl_multi_perform(multi, &running);
            if (state == CURLM_OK && running > 0) state = curl_multi_poll(multi, nullptr, 0, 1000, nullptr);
        } while (state == CURLM_OK && running > 0 && !stop.stop_requested());

        CURLcode code = detail::curl_transfer::why_stopped(current);
        if (state != CURLM_OK) code = CURLE_FAILED_INIT;
        if (const CURLMsg* done = curl_multi_info_read(multi, &running)) code = done->data.result;
        curl_multi_remove_handle(multi, handle());
        return code;
    }

    std::size_t max_body_;
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
    std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
};

}  // namespace seawall
