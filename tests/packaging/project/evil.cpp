// With a header-only Asio of its own, beside the compiled one inside the library.
#include <boost/asio/ip/tcp.hpp>

#include <seawall/evil.hpp>

#ifdef BOOST_ASIO_SEPARATE_COMPILATION
#error "how Seawall builds Asio has leaked into this project"
#endif

int main() {
    const seawall::evil::server bank;
    boost::asio::io_context io;
    boost::asio::ip::tcp::socket{io}.connect({boost::asio::ip::address_v4::loopback(), bank.port()});
}
