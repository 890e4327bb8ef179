#include "automation/file_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <exception>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "config/keys/keys.hpp"
#include "config/keys/load.hpp"
#include "config/keys/website_keys.hpp"
#include "toolkit/ticker.hpp"

namespace seawall::automation {
namespace {

constexpr duration look_every = std::chrono::milliseconds{250};
constexpr duration still_for = std::chrono::seconds{1};
// Some writers never close the file.
constexpr duration longest_write_pause = std::chrono::minutes{1};

std::optional<std::size_t> fingerprint_of(const std::string& path, std::optional<std::size_t> before = {}) {
    std::error_code error;
    // Reading a pipe would block, or take what was meant for the loader.
    if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
    const std::ifstream file{path};
    // Running out of descriptors is no change to the file.
    if (!file) return errno == EMFILE || errno == ENFILE ? before : std::nullopt;
    std::ostringstream content;
    content << file.rdbuf();
    return std::hash<std::string_view>{}(content.view());
}

}  // namespace

file_watch::file_watch(std::string policy_file)
    : policy_file_{std::move(policy_file)}, writes_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)} {
    seen_[policy_file_] = fingerprint_of(policy_file_);
    find_files();
    // So that the first write is heard.
    is_being_written({});
}

// From the file and not from the running policy, so that a certificate which is still missing is waited for.
void file_watch::find_files() {
    const std::optional<std::size_t> own = seen_.at(policy_file_);
    try {
        config::policy named = own ? config::load_without_pages(policy_file_) : config::policy{};
        std::vector<std::string*> paths = config::tls_paths(named);
        paths.push_back(&named.jwt.public_key_file);
        for (std::string* page : config::page_paths(named)) paths.push_back(page);
        fingerprints next{{policy_file_, own}};
        for (const std::string* path : paths) {
            if (!path->empty()) next.emplace(*path, fingerprint_of(*path));
        }
        seen_ = std::move(next);
    } catch (const std::exception&) {
        // The reload tells of that, and only a change to this file can mend it.
        seen_ = {{policy_file_, own}};
    }
    reported_ = seen_;
}

file_watch::fingerprints file_watch::read_files() const {
    fingerprints now;
    for (const auto& [path, before] : seen_) now[path] = fingerprint_of(path, before);
    return now;
}

bool file_watch::is_being_written(instant now) {
    // The events of a file have no name after them.
    for (inotify_event event{}; ::read(writes_.get(), &event, sizeof event) == sizeof event;) {
        if ((event.mask & IN_MODIFY) != 0) {
            unclosed_[event.wd] = now;
        } else {
            unclosed_.erase(event.wd);
        }
    }
    std::erase_if(unclosed_, [now](const auto& each) { return now - each.second >= longest_write_pause; });
    bool found = false;
    // Each time, since a path may lead to another file by now.
    for (const auto& [path, fingerprint] : seen_) {
        if (!fingerprint) continue;
        found |= unclosed_.contains(::inotify_add_watch(writes_.get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE));
    }
    return found;
}

bool file_watch::has_settled_change(instant now) {
    if (const fingerprints before = std::exchange(seen_, read_files()); before != seen_) changed_at_ = now;
    if (is_being_written(now) || seen_ == reported_ || now - changed_at_ < still_for) return false;
    find_files();
    return true;
}

std::jthread reload_on_change(std::unique_ptr<file_watch> files, const admin::upgrade_requests& upgrades,
                              admin::reloader& reloads) {
    if (!files) return {};
    const auto look = [&upgrades, &reloads, watch = std::shared_ptr{std::move(files)}](const std::stop_token&) {
        // In an upgrade, the new process reads the files. If that fails, the change is still noticed.
        if (upgrades.is_free() && watch->has_settled_change(std::chrono::steady_clock::now())) reloads.reload();
    };
    return detail::start_ticking(look_every, steady_time(), look);
}

}  // namespace seawall::automation
