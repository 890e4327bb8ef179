// One try at delivering a queued request. It makes the same call that a live request does, and acts as the caller.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <boost/intrusive/list.hpp>

#include <seawall/message.hpp>

#include "proxy/plan/worker_services.hpp"
#include "proxy/queueing/stored_request.hpp"
#include "proxy/upstream/call.hpp"

namespace seawall::proxy {

class queued_call;
using queued_call_hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
using queued_call_list = boost::intrusive::list<queued_call, boost::intrusive::base_hook<queued_call_hook>,
                                                boost::intrusive::constant_time_size<false>>;

// It owns itself, as an item of its worker's list, until it has reported.
class queued_call final : public queued_call_hook, private io::observer, private waker_source {
public:
    struct order {
        std::string queue;
        bool last_resort = false;
        std::shared_ptr<const message> content;
        std::function<void(delivery)> done;
    };

    // On the worker's thread.
    static void send(worker_services& home, queued_call_list& owner, order what);
    ~queued_call();

private:
    queued_call(worker_services& home, order what);
    std::optional<delivery> start();
    std::optional<delivery> sign(const config::queue_settings& queue);
    std::optional<delivery> aim(const config::dependency& to);
    std::string_view name_kind(const message_queue& from);
    const std::string& callee() const;
    std::optional<delivery> advance();
    bool read_answer_from(attempt& source);
    delivery failure() const;
    bool is_in_an_outage() const;
    void finish(delivery how);

    void on_ready() override;
    waker make_waker() override;

    worker_services& home_;
    order order_;
    std::shared_ptr<const plan> plan_;
    std::shared_ptr<queued_call*> wake_target_;
    io::timer timer_;
    request request_;
    std::unique_ptr<request_recorder> recorder_;
    call call_;

    std::string kind_;
    const dependency* target_ = nullptr;
    bool repeatable_ = false;
    attempt* source_ = nullptr;
    delivery verdict_;
    stored_answer answer_;
    instant answer_deadline_;
};

}  // namespace seawall::proxy
