// Begins every response to one request, writes those that are Seawall's own, and counts how the request ended.
#pragma once

#include <optional>
#include <string_view>

#include "proxy/exchange/response_editor.hpp"
#include "proxy/request/caller_wait.hpp"
#include "proxy/request/own_answers.hpp"
#include "proxy/request/request.hpp"
#include "proxy/upstream/request_recorder.hpp"

namespace seawall::proxy {

class responder {
public:
    responder() = default;
    responder(request& original, const io::loop& loop, request_tally& tally, request_recorder* recorder)
        : original_{&original}, loop_{&loop}, tally_{&tally}, recorder_{recorder} {}

    request_tally& tally() const { return *tally_; }
    void count_in(request_tally& tally, const caller_wait& wait = {}) {
        tally_ = &tally;
        wait_ = wait;
    }
    caller_wait& wait() { return wait_; }
    // How long the request was in a limit's queue, if it was.
    void note_delay(std::optional<duration> delay) { delay_ = delay; }
    duration delay() const { return delay_.value_or(duration{}); }

    // Only once the request's head has been read. Until then, and with a page that is off, every caller gets JSON.
    void offer_page(const config::page_settings& page, random_source& random) {
        page_ = page.enabled ? &page : nullptr;
        random_ = &random;
    }
    bool shows_page() const;
    // For the page: the route says that not even a GET may be repeated; the request may have had its effect.
    void note_unrepeatable() { is_repeatable_ = false; }
    void note_may_have_acted() { may_have_acted_ = true; }
    void edit_with(response_editor& editor) { editor_ = &editor; }
    // The response to come is Seawall's own.
    void note_own_answer() const {
        if (editor_ != nullptr) editor_->note_own_answer();
    }

    // The caller then writes the fields and the body.
    void begin(unsigned status, ending how, bool has_request_id = false);
    // `meaning` is what a gRPC status stands for, and otherwise the status.
    void begin_relayed(const http::response_head& head, unsigned meaning, ending how);

    // Each of these writes a whole response, in the form that the caller understands.
    void refuse(const problem& why, bool retried = false);
    void refuse_token(identity::finding fault);
    void refuse_quota(const config::limit& limit, const quota& refusal);
    void serve_page(const config::static_response& page);
    void give_fixed_answer(const config::static_response& answer);
    void allow_preflight(const config::cors_settings& cors);
    // What another request's call ended in.
    void refuse_as_collapsed(const problem& why);
    void tell_stored(std::string_view queue, std::string_view id, ending how);
    void tell_progress(const message& stored);

    // Counts the request, as its response began unless `how` says otherwise.
    void end(std::optional<ending> how);

private:
    void open(unsigned status, std::string_view reason, unsigned meaning, ending how, bool has_request_id);
    void write(const problem& why) const;
    void write(const config::static_response& page) const;
    route::error_page page_for(unsigned status, const problem& why) const;
    void write_private_json(std::string_view body) const;
    http::server_stream& caller() const { return *original_->caller; }

    request* original_ = nullptr;
    const io::loop* loop_ = nullptr;
    request_tally* tally_ = nullptr;
    request_recorder* recorder_ = nullptr;
    caller_wait wait_;
    std::optional<duration> delay_;
    ending ending_ = ending::relayed;
    bool sent_error_ = false;
    const config::page_settings* page_ = nullptr;
    random_source* random_ = nullptr;
    response_editor* editor_ = nullptr;
    bool is_repeatable_ = true;
    bool may_have_acted_ = false;
};

}  // namespace seawall::proxy
