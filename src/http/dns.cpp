#include "http/dns.hpp"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <resolv.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>

namespace seawall::http {
namespace {

void for_each_record(const std::string& name, ns_type type, const std::optional<net::address>& server,
                     const std::function<void(const ns_msg&, const ns_rr&)>& visit) {
    struct __res_state resolver{};
    if (::res_ninit(&resolver) != 0) return;
    if (server) {
        resolver.nscount = 1;
        resolver.nsaddr_list[0].sin_family = AF_INET;
        resolver.nsaddr_list[0].sin_port = htons(server->port);
        ::inet_pton(AF_INET, server->host.c_str(), &resolver.nsaddr_list[0].sin_addr);
        // Over UDP, Consul gives three records and does not say that there are more.
        resolver.options |= RES_USEVC;
    }
    std::vector<unsigned char> answer(NS_MAXMSG);
    const int size =
        (server ? ::res_nquery : ::res_nsearch)(&resolver, name.c_str(), ns_c_in, type, answer.data(), NS_MAXMSG);
    ::res_nclose(&resolver);

    ns_msg message{};
    if (size < 0 || ::ns_initparse(answer.data(), size, &message) != 0) return;
    ns_rr record{};
    for (int index = 0; ::ns_parserr(&message, ns_s_an, index, &record) == 0; ++index) {
        if (record.type == type) visit(message, record);
    }
}

}  // namespace

std::vector<net::address> ask_for_services(const std::string& name, const std::optional<net::address>& server) {
    std::map<unsigned, std::vector<net::address>> by_priority;
    for_each_record(name, ns_t_srv, server, [&](const ns_msg& message, const ns_rr& record) {
        // RFC 2782: priority, weight and port, two bytes each, and then the target.
        std::array<char, NS_MAXDNAME> target{};
        if (record.rdlength < 7 ||
            ::dn_expand(message._msg, message._eom, record.rdata + 6, target.data(), NS_MAXDNAME) < 0)
            return;
        const auto number_at = [&record](int at) {
            return static_cast<std::uint16_t>(record.rdata[at] << 8 | record.rdata[at + 1]);
        };
        if (target.front() != '\0') by_priority[number_at(0)].push_back({target.data(), number_at(4)});
    });
    return by_priority.empty() ? std::vector<net::address>{} : by_priority.begin()->second;
}

std::vector<ip_address> ask_for_addresses(const std::string& name, const net::address& server) {
    std::vector<ip_address> found;
    for (const ns_type type : {ns_t_a, ns_t_aaaa}) {
        for_each_record(name, type, server, [&](const ns_msg&, const ns_rr& record) {
            if (record.rdlength != (type == ns_t_a ? NS_INADDRSZ : NS_IN6ADDRSZ)) return;
            ip_address& ip = found.emplace_back(ip_address{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}});
            std::copy_n(record.rdata, record.rdlength, ip.bytes.end() - record.rdlength);
        });
        if (!found.empty()) break;
    }
    return found;
}

}  // namespace seawall::http
