-- Has wrk go through ROUTES routes and KEYS keys. All requests are equally long, whatever the two numbers.
local routes, keys = tonumber(os.getenv("ROUTES")), tonumber(os.getenv("KEYS"))
local sent = 0

function request()
    sent = sent + 1
    return string.format("GET /api/r%04d/42 HTTP/1.1\r\nHost: bench\r\nX-Tenant: t%07d\r\n\r\n",
        sent * 7919 % routes, sent % keys)
end
