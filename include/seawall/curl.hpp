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

// One transfer at a time. It keeps its connections open between them.
class curl_client {
public:
    explicit curl_client(std::size_t max_body = std::size_t{64} << 20) : max_body_{max_body} {}

    // Set the URL and any other option here. `perform` sets TIMEOUT_MS, NOSIGNAL, WRITE* and PREREQ*.
    [[nodiscard]] CURL* handle() const { return easy_.get(); }

    curl_reply perform(attempt& current) {
        progress made{.handle = handle(), .room = max_body_};
        curl_easy_setopt(handle(), CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(handle(), CURLOPT_TIMEOUT_MS, static_cast<long>(current.remaining_ms()));
        curl_easy_setopt(handle(), CURLOPT_WRITEFUNCTION, &progress::take);
        curl_easy_setopt(handle(), CURLOPT_WRITEDATA, &made);
        curl_easy_setopt(handle(), CURLOPT_PREREQFUNCTION, &progress::before_request);
        curl_easy_setopt(handle(), CURLOPT_PREREQDATA, &made);

        curl_reply reply{.code = transfer(current), .status = info<long>(handle(), CURLINFO_RESPONSE_CODE)};
        if (made.stopped_for != CURLE_OK) reply.code = made.stopped_for;
        reply.body = std::move(made.body);
        const bool answered = reply.code == CURLE_OK || reply.code == CURLE_HTTP_RETURNED_ERROR;
        reply.outcome = answered ? judge_status(reply.status) : judge_error(reply.code, made.sent);
        if (reply.outcome.sent) reply.request = detail::sent_request{current};
        return reply;
    }

private:
    struct progress {
        static std::size_t take(char* bytes, std::size_t /*always 1*/, std::size_t size, void* self) noexcept {
            progress& made = *static_cast<progress*>(self);
            if (size > made.room - made.body.size()) {
                made.stopped_for = CURLE_FILESIZE_EXCEEDED;
                return 0;
            }
            made.body.append(bytes, size);
            return size;
        }

        // When a kept connection closes without an answer, libcurl sends the request again, even a POST. That is for
        // the pipeline to decide. A request that follows an answer, such as a redirect, goes ahead.
        static int before_request(void* self, char* /*ip*/, char* /*own ip*/, int /*port*/, int /*own port*/) noexcept {
            progress& made = *static_cast<progress*>(self);
            const long heard = info<long>(made.handle, CURLINFO_HEADER_SIZE);
            const bool unanswered = std::exchange(made.heard, heard) == heard;
            if (!std::exchange(made.sent, true) || !unanswered) return CURL_PREREQFUNC_OK;
            made.stopped_for = CURLE_GOT_NOTHING;
            return CURL_PREREQFUNC_ABORT;
        }

        CURL* handle = nullptr;
        std::size_t room = 0;
        std::string body{};
        bool sent = false;
        long heard = 0;  // bytes of headers before the latest request
        CURLcode stopped_for = CURLE_OK;
    };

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

        CURLcode code = current.remaining() == duration::zero() ? CURLE_OPERATION_TIMEDOUT : CURLE_ABORTED_BY_CALLBACK;
        if (state != CURLM_OK) code = CURLE_FAILED_INIT;
        if (const CURLMsg* done = curl_multi_info_read(multi, &running)) code = done->data.result;
        curl_multi_remove_handle(multi, handle());
        return code;
    }

    [[nodiscard]] outcome judge_status(long status) const {
        // A protocol without statuses, such as file:, gives 0.
        if (status == 0) return {};
        outcome how = classify_http(static_cast<int>(status));
        if (how.verdict == verdict::success) return how;
        if (const auto seconds = info<curl_off_t>(handle(), CURLINFO_RETRY_AFTER); seconds > 0) {
            how.retry_after =
                std::chrono::seconds{std::min<curl_off_t>(seconds, longest_duration / std::chrono::seconds{1})};
        }
        curl_header* mark = nullptr;
        how.retried = curl_easy_header(handle(), "Seawall-No-Retry", 0, CURLH_HEADER, -1, &mark) == CURLHE_OK;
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

    std::size_t max_body_;
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
    std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
};

}  // namespace seawall
