#include <seawall/curl.hpp>

int main() {
    seawall::curl_client without_url;
    const auto perform = [&](seawall::attempt& attempt) { return without_url.perform(attempt); };
    return seawall::pipeline{"bank"}.call(perform).code == CURLE_URL_MALFORMAT ? 0 : 1;
}
