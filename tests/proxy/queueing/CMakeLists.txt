# The real binary's queues and shared limits, between real sockets, disks and Redis servers.
seawall_scripts(durable queue routing order mixed disk crash fleet observe services sizes left_behind redis failover
    stored_cache webhooks quota streams)
