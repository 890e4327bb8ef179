#include <seawall/classify.hpp>
#include <seawall/detail/judging.hpp>
#include <seawall/result.hpp>

#include "core/wording.hpp"

namespace seawall {

std::string failure::message() const {
    std::string text{name_of(reason)};
    if (attempts > 1) text += " after " + std::to_string(attempts) + " attempts";
    if (status > 0) text += ": status " + std::to_string(status);
    if (exception) return text + ": " + detail::text_of(exception);
    if (error) return text + ": " + error.message();
    return text;
}

refused::refused(std::string_view source, seawall::failure why)
    : std::runtime_error{(source.empty() ? "" : std::string{source} + ": ") + why.message()},
      failure_{std::move(why)} {}

void detail::raise(const failure& why, std::string_view source) {
    if (why.reason == reason::failed && why.exception) std::rethrow_exception(why.exception);
    if (why.reason == reason::failed && why.error) throw std::system_error{why.error};
    throw refused{source, why};
}

void detail::raise(const option_error& why) {
    throw invalid_options{why};
}

void detail::raise_misuse(const char* mistake) {
    throw std::logic_error{mistake};
}

std::exception_ptr detail::unjudged_error(std::string_view pipeline, const type_key& returned) {
    // GCC ends the signature with "[with T = long int]", and Clang with "[T = long]".
    std::string_view type = returned.signature;
    type.remove_prefix(type.find("T = ") + 4);
    type.remove_suffix(1);
    return std::make_exception_ptr(std::logic_error{
        std::string{pipeline} + ": the function was not run, because the pipeline's classifier does not take `" +
        std::string{type} + "`, which it returns: add a function for that type, or give the call a classifier"});
}

// Even a refused connection counts as sent: it may have come from the function's second step.
outcome classify(std::error_code error) {
    if (!error) return {};
    return error == std::errc::timed_out ? outcome::timeout() : outcome::transient_failure();
}

outcome classify(const std::exception& error) {
    if (const auto* inner = dynamic_cast<const refused*>(&error)) return classify(inner->failure());
    if (const auto* system = dynamic_cast<const std::system_error*>(&error); system && system->code()) {
        return classify(system->code());
    }
    return detail::plain_failure;
}

// It stays `sent` whatever the inner call says: the outer function may have done other things first.
outcome classify(const failure& error) {
    const bool local = error.attempts == 0 || error.reason == reason::cancelled;
    if (local && error.reason != reason::failed) return {.verdict = verdict::neutral, .retry_after = error.retry_after};
    return {.verdict = verdict::failure,
            .retry = true,
            .retry_after = error.retry_after,
            .timed_out = error.reason == reason::timeout,
            .retried = error.retried};
}

}  // namespace seawall
