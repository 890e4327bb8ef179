#include <seawall/queue.hpp>

int main() {
    seawall::durable_queue email{seawall::queue_store::in_folder("state"), "email"};
    return email.accept({.payload = "hello"}) ? 0 : 1;
}
