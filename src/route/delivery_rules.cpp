#include "route/delivery_rules.hpp"

#include <algorithm>

#include "route/field_roles.hpp"

namespace seawall::route {
namespace {

delivery_result delivery_result_of(unsigned status) {
    // 303 says that the work is done, and where its result is. Any other redirect says that it is not.
    if (status < 300 || status == 303) return delivery_result::delivered;
    const bool like_an_outage = status == 408 || status == 409 || status == 429 || (status >= 502 && status <= 504);
    if (like_an_outage) return delivery_result::unavailable;
    // Any other status may come from a bad deploy, and so speak of every message.
    const bool about_the_message = status == 400 || status == 401 || status == 412 || status == 422;
    return about_the_message ? delivery_result::rejected : delivery_result::failed;
}

}  // namespace

delivery judge_answer(unsigned status, const config::dependency& from, bool repeatable) {
    delivery judged{.result = delivery_result_of(status), .status = static_cast<int>(status)};
    if (status == 401 && std::ranges::any_of(from.headers.set, is_credential, &net::header::name))
        judged.result = delivery_result::unauthorized;
    // A gateway stopped waiting, and what is behind it may have gone on.
    if (status == 504 && !repeatable && std::ranges::count(from.unprocessed, 504) == 0)
        judged.result = delivery_result::unconfirmed;
    return judged;
}

delivery_result judge_silence(const problem& why, bool sent, bool repeatable) {
    if (!sent && why.reason == ending::destination_refused) return delivery_result::rejected;
    if (sent) return repeatable ? delivery_result::unavailable : delivery_result::unconfirmed;
    return status_of(why) == 503 ? delivery_result::postponed : delivery_result::unavailable;
}

}  // namespace seawall::route
